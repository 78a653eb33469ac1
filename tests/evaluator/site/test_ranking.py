import random
from decimal import Decimal

import pytest
from scipy.stats import binomtest

from attest.predicates.benchmark import Form
from attest.predicates.evaluation import Metric
from evaluator.site.plots import Scale
from evaluator.site.ranking import Ranking, Score, with_implied_interval
from tests.forge import DEFINITION, NOW


@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_order_and_ranks_follow_their_definitions_through_additions_and_removals(direction):
    dice, ranking, scores = random.Random(1), Ranking(direction), {}
    sign = 1 if direction == "higher" else -1

    def beats(one, other):
        return one.low > other.high if direction == "higher" else one.high < other.low

    for position in range(150):
        value = dice.randrange(-10, 20)
        scores[position] = Score(*map(Decimal, (value, value - dice.randrange(4), value + dice.randrange(4))))
        ranking.add(position, scores[position])
        if dice.random() < 0.4:
            gone = dice.choice(list(scores))
            ranking.remove(gone, scores.pop(gone))
        order = sorted(scores, key=lambda each: (-sign * scores[each].value, each))
        assert list(ranking.positions(0, 1000)) == order
        for place, score in enumerate(map(scores.get, order), 1):
            best = 1 + sum(beats(other, score) for other in scores.values())
            worst = len(scores) - sum(beats(score, other) for other in scores.values())
            assert ranking.ranks(score) == (best, worst)
            assert best <= place <= worst


def test_scores_that_differ_past_a_floats_digits_keep_their_order():
    ranking = Ranking("higher")
    for position, last in enumerate("12"):
        ranking.add(position, Score.of(Metric("r2", f"0.{'9' * 29}{last}", None, None, "withheld")))
    assert list(ranking.positions(0, 2)) == [1, 0]


def test_a_ladder_step_gets_an_interval_only_where_its_score_implies_one():
    def form(clusters):
        said = {"benchmark": "", "number": 1, "items_root": "", "domains": (), "public_files": None}
        return Form(evaluator="", issued_at=NOW, items=100, clusters=clusters, **said)

    step = Metric("accuracy", "0.0300", None, None, "withheld")
    implied = with_implied_interval(step, DEFINITION, form(None))
    expected = binomtest(3, 100).proportion_ci(method="wilson")
    assert (implied.low, implied.high) == (f"{expected.low:.4f}", f"{expected.high:.4f}")
    assert with_implied_interval(step, DEFINITION, form(10)) == step
    loss = Metric("mae", "0.0300", None, None, "withheld")
    assert with_implied_interval(loss, DEFINITION, form(None)) == loss


@pytest.mark.parametrize(
    "numbers",
    [(0, 0), (1, 1), (0.3, 0.7), (0.9511, 0.9796), (-1e60, 1), (1e-12, 3e-12), (1e9, 1e9 + 1), (-5, -4.99)],
)
def test_an_axis_covers_its_numbers_with_a_few_distinct_ticks(numbers):
    scale = Scale(numbers)
    values, labels = zip(*scale.ticks, strict=True)
    assert 2 <= len(set(labels)) == len(labels) <= 7
    assert values[0] - scale.step / 1e6 <= min(numbers) and max(numbers) <= values[-1] + scale.step / 1e6
