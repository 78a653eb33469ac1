"""What a clean spot check rules out, for accuracy and pass@1.

A score that is too high by a share d spoils at least that share of the transcript's paths. The items are
drawn without replacement, so the chance of missing them all is hypergeometric, and is computed exactly.
"""

from bisect import bisect_left
from fractions import Fraction
from math import perm

CONFIDENCE = Fraction(95, 100)


def chance_to_catch(spoiled: int, checked: int, size: int) -> Fraction:
    return 1 - Fraction(perm(size - spoiled, checked), perm(size, checked))


def detectable_inflation(checked: int, size: int) -> Fraction:
    """The least whole number of items, as a share of the form, whose inflation is caught at CONFIDENCE."""
    spoiled = bisect_left(range(size), CONFIDENCE, key=lambda some: chance_to_catch(some, checked, size))
    return Fraction(spoiled, size)
