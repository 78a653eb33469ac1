"""Evidence about whether a form measures anything."""

from attest.predicates.base import Count, DecimalText, Evidence, Part


class ErrorRate(Part, frozen=True):
    """A rate with its 95% interval; null if there were no trials."""

    errors: Count
    trials: Count
    value: DecimalText | None
    low: DecimalText | None
    high: DecimalText | None
    method: str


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
