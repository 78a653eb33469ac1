"""The parameter-free Ladder of Blum and Hardt (2015), in exact arithmetic."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Literal


def is_step(
    scores: Sequence[Fraction], standing: Sequence[Fraction] | None, direction: Literal["higher", "lower"]
) -> bool:
    """Whether the mean of `scores` beats the standing one by more than a standard error of the difference.

    With gains g per item, that is sum(g) > 0 and sum(g)^2 > sum(g^2). A gain on one item alone is an
    exact tie, which floating point would sometimes let through.
    """
    if standing is None:
        return True
    gains = [new - old for new, old in zip(scores, standing, strict=True) if new != old]
    total = sum(gains) if direction == "higher" else -sum(gains)
    return total > 0 and total**2 > sum(gain**2 for gain in gains)
