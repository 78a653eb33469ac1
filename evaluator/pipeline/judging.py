"""From what the runs left to an outcome: reading, comparing and grading their predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from attest.items import Item
from attest.predicates.benchmark import Definition
from attest.predicates.evaluation import CheckedBar, Outcome, Results
from attest.scores import advantage
from evaluator.benchmark.material import shown_id
from evaluator.errors import SubmissionFault
from evaluator.grading import Equipment, Graded, grade, headline, summarise
from evaluator.grading.base import Predictions
from evaluator.grading.predictions import read_predictions
from evaluator.home import Home
from evaluator.home.tables import BenchmarkRow
from evaluator.pipeline.execution import Execution, predictions_file
from evaluator.progress import Progress
from evaluator.reading.wording import quoted
from evaluator.sandbox import Sandbox


@dataclass(frozen=True)
class Scored:
    predictions: Predictions  # of the first run, in the order of the items
    graded: Graded
    results: Results  # still without transcript and claims


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    scored: Scored | None = None
    failure: str | None = None
    details: str | None = None  # for the operator; it may name items


def equipment_in(home: Home, benchmark: str, sandbox: Sandbox) -> Equipment:
    """What it takes to grade the benchmark that has this id."""
    with home.reading() as session:
        key = session.get_one(BenchmarkRow, benchmark).grader_tree
    return Equipment(sandbox, home.store.tree(key) if key else None, [home.path])


def judge(
    definition: Definition,
    salt: bytes,
    items: Sequence[Item],
    execution: Execution,
    outputs: Path,
    progress: Progress,
    equipment: Equipment,
) -> Judgement:
    if execution.failure:
        return Judgement("failed", failure=execution.failure.code, details=execution.failure.message)
    ids = [shown_id(definition, salt, item) for item in items]

    def predictions_of(number: int) -> Predictions:
        name = execution.prediction_names[number - 1]
        with predictions_file(outputs, number, name).open("rb") as file:
            return read_predictions(file, name, ids, definition.conditions.samples)

    try:
        with progress.step("Grading", len(items) * definition.conditions.samples) as advance:
            grade_all = partial(grade, definition, items, equipment=equipment)
            predictions = predictions_of(1)
            graded = grade_all(predictions, advance=advance)
            headlines = [headline(definition, graded)]
            for number in range(2, definition.conditions.runs + 1):
                again = predictions_of(number)
                if not (differing := _differing(items, predictions, again)):
                    continue
                if Fraction(definition.conditions.tolerance) == 0:
                    return Judgement("unstable", details=_disagreement(differing, number))
                headlines.append(headline(definition, grade_all(again)))
            if not _within_tolerance(headlines, definition):
                return Judgement("unstable", details="The runs' scores differ by more than the tolerance.")
            results = replace(summarise(definition, items, graded), bar=_bar(definition, headlines[0]))
    except SubmissionFault as fault:
        return Judgement("failed", failure=fault.code, details=str(fault))
    return Judgement("reproduced", Scored(predictions, graded, results))


def _differing(items: Sequence[Item], first: Predictions, second: Predictions) -> list[Item]:
    """An item's samples may come in any order."""
    pairs = zip(items, first, second, strict=True)
    return [item for item, one, other in pairs if one != other and sorted(one) != sorted(other)]


def _disagreement(differing: Sequence[Item], number: int) -> str:
    return (
        f"Runs 1 and {number} differ on {len(differing):,} of the items, such as {quoted(differing[0].id)}. "
        "Seed every random choice from $EVAL_SEED."
    )


def _within_tolerance(headlines: Sequence[Fraction | None], definition: Definition) -> bool:
    defined = [value for value in headlines if value is not None]
    if len(defined) < len(headlines):
        return len(headlines) == 1
    return max(defined) - min(defined) <= Fraction(definition.conditions.tolerance)


def _bar(definition: Definition, value: Fraction | None) -> CheckedBar | None:
    """Judged before rounding, which could lift a score over the bar."""
    if (bar := definition.policy.bar) is None:
        return None
    return CheckedBar(
        bar, None if value is None else advantage(definition.metrics[0], value, Fraction(bar)) >= 0
    )
