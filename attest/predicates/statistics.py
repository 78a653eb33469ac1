"""How a form's items behave across published runs. Aggregates only: no value belongs to one item."""

from attest.predicates.base import Count, DecimalText, Evidence, Part


class Histogram(Part, frozen=True):
    """Bins of equal width from `low` to `high`."""

    low: DecimalText
    high: DecimalText
    counts: tuple[Count, ...]
    undefined: Count  # items that have no such value


class Statistics(Evidence, frozen=True, kw_only=True):
    """What there are too few submissions to tell is null."""

    kind = "statistics"
    about_kind = "form"

    submissions: Count
    difficulty: Histogram | None
    discrimination: Histogram | None
    alpha: DecimalText | None
