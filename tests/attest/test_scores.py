from fractions import Fraction

import pytest
from msgspec.structs import replace

from attest.predicates.benchmark import MetricSpec
from attest.predicates.evaluation import Metric
from attest.predicates.submission import Claim
from attest.scores import check_claims, decimal_text
from tests.forge import DEFINITION, results


@pytest.mark.parametrize(
    ("value", "decimals", "text"),
    [
        (Fraction(2, 3), 4, "0.6667"),
        (Fraction(1, 8), 2, "0.12"),
        (Fraction(3, 8), 2, "0.38"),
        (Fraction(-1, 10**6), 4, "0.0000"),
        (Fraction(-3, 2), 1, "-1.5"),
        (1e20, 0, "100000000000000000000"),
    ],
)
def test_rounding(value, decimals, text):
    assert decimal_text(value, decimals) == text


@pytest.mark.parametrize(
    ("claimed", "measured", "direction", "verdict"),
    [
        ("0.95", "0.9468", "higher", "confirmed"),
        ("0.950", "0.9468", "higher", "overstated"),
        ("0.94683211", "0.9468", "higher", "confirmed"),
        ("0.90", "0.9468", "higher", "understated"),
        ("0.90", "0.9468", "lower", "overstated"),
        ("1", "0.6000", "higher", "overstated"),
        ("0.95", None, "higher", "undefined"),
    ],
)
def test_claims(claimed, measured, direction, verdict):
    definition = replace(DEFINITION, metrics=(MetricSpec("m", direction),))
    found = replace(results(), metrics=(Metric("m", measured, None, None, "none"),))
    [checked] = check_claims([Claim("m", claimed)], definition, found)
    assert (checked.claimed, checked.measured, checked.verdict) == (claimed, measured, verdict)
