"""Which form a new submission runs on."""

from attest.predicates.benchmark import Benchmark
from attest.predicates.rounds import Freeze
from attest.statement import Statement
from evaluator.benchmark.registry import forms_of
from evaluator.errors import Refusal
from evaluator.home import Writer
from evaluator.home.evidence import evidence_about
from evaluator.home.tables import FormRow
from evaluator.progress import Progress


def check_open(writer: Writer, benchmark: Statement[Benchmark]) -> None:
    if evidence_about(writer.session, benchmark.id, Freeze):
        raise Refusal(f"{benchmark.predicate.definition.title} is frozen: its submissions have closed.")


def serving_form(writer: Writer, benchmark: Statement[Benchmark], progress: Progress) -> FormRow | None:
    """The form for one more submission; None if it must wait for one."""
    return next(reversed(forms_of(writer.session, benchmark.id)), None)
