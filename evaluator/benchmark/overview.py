"""What the log says of a benchmark, gathered and put in words."""

from msgspec import Struct
from sqlmodel import func, select

from attest.predicates.benchmark import Benchmark, Definition, DomainCount, Form, Policy
from attest.predicates.rounds import Freeze, Retirement
from evaluator.benchmark.registry import forms_of
from evaluator.home import Home
from evaluator.home.evidence import evidence_about
from evaluator.home.tables import SubmissionRow
from verify_cli.text import counted, duration, size


class FormOverview(Struct, frozen=True):
    id: str
    number: int
    origin: str
    items: int
    items_root: str
    domains: tuple[DomainCount, ...]
    retired: bool


class Overview(Struct, frozen=True):
    id: str
    name: str
    version: str
    definition: Definition
    forms: tuple[FormOverview, ...]
    submissions: int
    frozen: bool


def overview(home: Home, benchmark_id: str) -> Overview:
    definition = home.statement(benchmark_id, Benchmark).predicate.definition
    count = select(func.count()).select_from(SubmissionRow).where(SubmissionRow.benchmark == benchmark_id)
    with home.reading() as session:
        forms = []
        for row in forms_of(session, benchmark_id):
            form, retired = (
                home.statement(row.id, Form).predicate,
                bool(evidence_about(session, row.id, Retirement)),
            )
            forms.append(
                FormOverview(
                    row.id, form.number, form.origin, form.items, form.items_root, form.domains, retired
                )
            )
        return Overview(
            id=benchmark_id,
            name=definition.name,
            version=definition.version,
            definition=definition,
            forms=tuple(forms),
            submissions=session.exec(count).one(),
            frozen=bool(evidence_about(session, benchmark_id, Freeze)),
        )


def described(shown: Overview) -> list[tuple[str, str]]:
    """Pairs of label and text. The text is not escaped yet."""
    definition = shown.definition
    grader, conditions = definition.grader, definition.conditions
    settings = [f"{setting.name} = {setting.value}" for setting in grader.settings]
    rows = [
        ("Benchmark", f"{definition.title} ({definition.visibility}), id {shown.id}"),
        ("Measures", definition.blueprint.description if definition.blueprint else None),
        ("Independence", definition.independence or "undeclared"),
        ("Grader", "; ".join([f"{grader.name} v{grader.version}", *settings])),
        (
            "Metrics",
            ", ".join(f"{metric.name} ({metric.direction} is better)" for metric in definition.metrics),
        ),
        (
            "Conditions",
            f"{counted(conditions.samples, 'sample')} an item, {counted(conditions.runs, 'run')}, "
            f"tolerance {conditions.tolerance}, seed {conditions.seed}, "
            f"at most {duration(conditions.time_limit_ms)} and {size(conditions.memory_bytes)}",
        ),
        ("Policy", _policy(definition.policy)),
        *((f"Form {form.number}", _form(form)) for form in shown.forms),
        ("Submissions", f"{shown.submissions:,}" + (", now closed" if shown.frozen else "")),
    ]
    return [(label, text) for label, text in rows if text]


def _policy(policy: Policy) -> str:
    budget = f"{counted(policy.budget, 'attempt')} each" if policy.budget else "no budget"
    period = f" in any {duration(policy.period_seconds * 1000)}" if policy.period_seconds else ""
    bar = f", a bar of {policy.bar}" if policy.bar else ""
    return f"{budget}{period}, {policy.disclosure} disclosure to {counted(policy.decimals, 'decimal')}{bar}"


def _form(form: FormOverview) -> str:
    domains = ", ".join(f"{domain.name} {domain.items:,}" for domain in form.domains)
    items = counted(form.items, "item") + (f" ({domains})" if domains else "")
    return f"{items}, {form.origin}{', retired' if form.retired else ''}, root {form.items_root[:16]}"
