"""The table of graders, and grading with the one that a benchmark's definition names."""

from collections.abc import Sequence

from attest.items import Item
from attest.predicates.benchmark import Definition
from evaluator.errors import EvaluatorFault
from evaluator.grading.answers import Choice, Exact, Number
from evaluator.grading.base import Grader, Predictions
from evaluator.grading.graded import Graded
from evaluator.grading.numeric import Probability, Regression

GRADERS: dict[str, type[Grader]] = {
    "exact": Exact,
    "choice": Choice,
    "number": Number,
    "regression": Regression,
    "probability": Probability,
}


def grader_of(definition: Definition) -> Grader:
    recorded = definition.grader
    grader = GRADERS.get(recorded.name)
    if grader is None or grader.version != recorded.version:
        raise EvaluatorFault(
            "grader",
            f"{definition.title} needs version {recorded.version} of the grader {recorded.name!r}, "
            "which this release of evalrecord lacks. Install the release that added the benchmark.",
        )
    return grader.restored(recorded)


def grade(
    definition: Definition,
    items: Sequence[Item],
    predictions: Predictions,
    *,
    ids: Sequence[str] | None = None,
) -> Graded:
    """`predictions` and `ids`, the items' names in messages, are in the order of `items`."""
    names = [item.id for item in items] if ids is None else ids
    return grader_of(definition).grade(items, predictions, definition.conditions.samples, names)
