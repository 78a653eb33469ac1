"""Evidence about whether a form measures anything."""

from attest.predicates.base import Count, DecimalText, Evidence, Part


class SolutionCounts(Part, frozen=True):
    tried: Count
    supplied: Count  # of those, the operator's own; the rest are built-in cheats
    misjudged: Count


class ErrorRate(Part, frozen=True):
    """The share of items on which the grader misjudged any solution, with its 95% interval.

    A trial is an item. The rate and `solutions` are null if there were no trials.
    """

    errors: Count
    trials: Count
    value: DecimalText | None
    low: DecimalText | None
    high: DecimalText | None
    method: str
    solutions: SolutionCounts | None = None


class Prompts(Part, frozen=True):
    containing_label: Count
    pointing_at_tests: Count
    shortest: Count  # in characters
    median: Count
    longest: Count


class GraderAudit(Evidence, frozen=True, kw_only=True):
    kind = "grader-audit"
    about_kind = "form"

    false_accepts: ErrorRate
    false_rejects: ErrorRate
    prompts: Prompts
