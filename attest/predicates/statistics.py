"""How a form's items behave across published runs. Aggregates only: no value belongs to one item."""

from attest.predicates.base import Count, DecimalText, Evidence, Part, Positive


class Histogram(Part, frozen=True):
    """Bins of equal width from `low` to `high`. A bin holds its lower edge, and the last one both."""

    low: DecimalText
    high: DecimalText
    counts: tuple[Count, ...]
    undefined: Count  # items that have no such value
    mean: DecimalText | None


class Agreement(Part, frozen=True):
    """Whether running the same thing again gives the same result."""

    evaluations: Count  # that ran more than once, to the end
    agreeing: Count
    repeats: Count  # later evaluations of an experiment that had been scored
    same_grade: DecimalText | None  # the share of items that those graded as the first had


class Dimensionality(Part, frozen=True):
    """Parallel analysis: how many leading eigenvalues exceed the 95th percentile for shuffled answers."""

    components: Count
    eigenvalues: tuple[DecimalText, ...]  # the first few, each beside its threshold
    thresholds: tuple[DecimalText, ...]
    items: Positive  # that went in
    replicates: Positive
    seed: Count
    correlation: str


class Drift(Part, frozen=True):
    """Discrimination in the earlier and the later half of the submissions, over items defined in both."""

    items: Positive
    earlier: DecimalText  # means
    later: DecimalText
    correlation: DecimalText | None  # between an item's two values


class Statistics(Evidence, frozen=True, kw_only=True):
    """What is undefined, or what there are too few submissions to tell, is null."""

    kind = "statistics"
    about_kind = "form"

    submissions: Count  # distinct experiments whose whole results are public and not retracted
    submitters: Count
    difficulty: Histogram | None  # the share right, so higher is easier
    discrimination: Histogram | None  # an item's correlation with the score on all the others
    alpha: DecimalText | None
    agreement: Agreement
    dimensionality: Dimensionality | None
    drift: Drift | None
