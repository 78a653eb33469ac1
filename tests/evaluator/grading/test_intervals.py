import math

import numpy as np
import pytest
from scipy import stats

from evaluator.grading import intervals
from evaluator.grading.intervals import mean_interval, numbered, standard_error, wilson
from tests.evaluator.grading.scoring import define, results_of


def interval(definition, *data, **groups):
    metric = results_of(definition, *data, **groups).metrics[0]
    return metric.low, metric.high, metric.method


@pytest.mark.parametrize(
    ("right", "items", "ends"), [(3, 100, ("0.0103", "0.0845")), (0, 20, ("0.0000", "0.1611"))]
)
def test_accuracy_has_wilsons_interval(right, items, ends):
    given = [1] * right + [0] * (items - right)
    assert interval(define("exact", decimals=4), [1] * items, given) == (*ends, "wilson")


def test_wilson_and_t_equal_scipys():
    for right in range(13):
        assert wilson(right, 12)[:2] == pytest.approx(
            stats.binomtest(right, 12).proportion_ci(method="wilson")
        )
    values = [0.5, 2, 3, 9]
    assert mean_interval(values)[:2] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_the_clustered_error_is_the_corrected_one():
    scores, clusters = np.array(list("111110000100"), dtype=float), "aaabbbcccddd"
    assert standard_error(scores, np.arange(12)) == pytest.approx(0.150756, abs=1e-6)
    assert standard_error(scores, numbered(clusters)) == pytest.approx(0.215166, abs=1e-6)
    assert mean_interval(scores, clusters).high == pytest.approx(0.5 + 3.182446 * 0.215166, abs=1e-5)


def test_one_cluster_gives_no_interval():
    assert interval(define("exact"), "ab", "aa", clusters="xx") == (None, None, "no interval: one cluster")


def test_a_perfect_score_still_has_a_margin():
    labels, few = [0, 1] * 20, [n // 2 for n in range(40)]
    twenty_of_twenty = ("0.8389", "1.0000")
    assert interval(define("exact", decimals=4), labels, labels, clusters=few) == (
        *twenty_of_twenty,
        "wilson-on-clusters",
    )
    assert interval(define("probability", decimals=4, metrics=["roc_auc"]), labels, labels) == (
        *twenty_of_twenty,
        "wilson-on-rarest-class",
    )


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (100, ("8.899438184515", "10.812030336620", "bootstrap")),
        (6000, ("9.676173421031", "9.921360437425", "jackknife")),
    ],
)
def test_resampled_digits_stay_as_first_released(size, expected):
    assert interval(define("regression", seed=7), [0] * size, [n * n % 17 for n in range(size)]) == expected


def test_the_bootstrap_agrees_with_scipys():
    errors = np.random.default_rng(0).normal(size=300)
    low, high, _ = interval(define("regression"), [0] * 300, errors)
    theirs = stats.bootstrap(
        (errors,), lambda x, axis: np.sqrt(np.mean(x * x, axis)), method="percentile", random_state=0
    ).confidence_interval
    assert (float(low), float(high)) == pytest.approx(theirs, abs=0.01)


def draw(metric, chance, size, per_cluster):
    """(grader, samples, labels, predictions, true value), where a cluster's items share half their noise."""
    shared = np.repeat(chance.normal(size=size // per_cluster), per_cluster)
    noise = (shared + chance.normal(size=size)) / math.sqrt(2)
    labels = chance.integers(2, size=size)
    if metric in ("accuracy", "macro_f1"):
        return "exact", 1, labels, labels ^ (noise > stats.norm.ppf(0.7)), 0.7
    if metric == "pass@2":  # each item's chance is uniform, so two tries succeed 2 times in 3
        right = chance.random((size, 4)) < stats.norm.cdf(noise)[:, None]
        return "exact", 4, [True] * size, [tuple(map(str, row)) for row in right], 2 / 3
    if metric == "roc_auc":
        return "probability", 1, labels, stats.norm.cdf(labels + noise), stats.norm.cdf(1 / math.sqrt(2))
    targets = 2 * chance.normal(size=size)
    return (
        "regression",
        1,
        targets,
        targets + noise,
        {"rmse": 1, "mae": math.sqrt(2 / math.pi), "r2": 0.75}[metric],
    )


def coverage(metric, size, per_cluster, repeats):
    """The share of intervals that hold the true value, and the methods that they name."""
    chance, covered, methods = np.random.default_rng(0), 0, set()
    clusters = [n // per_cluster for n in range(size)] if per_cluster > 1 else None
    for seed in range(repeats):
        grader, samples, labels, given, truth = draw(metric, chance, size, per_cluster)
        definition = define(grader, samples=samples, seed=seed, metrics=[metric])
        low, high, method = interval(definition, labels, given, clusters=clusters)
        covered += float(low) <= truth <= float(high)
        methods.add(method)
    return covered / repeats, methods


@pytest.mark.parametrize(
    ("metric", "size", "per_cluster", "method"),
    [
        ("accuracy", 100, 1, "wilson"),
        ("accuracy", 200, 10, "clustered-t"),
        ("pass@2", 100, 1, "student-t"),
        ("mae", 100, 1, "student-t"),
        ("macro_f1", 100, 1, "bootstrap"),
        ("roc_auc", 100, 1, "bootstrap"),
        ("rmse", 300, 5, "clustered-bootstrap"),
        ("r2", 200, 10, "clustered-jackknife"),
        ("rmse", 400, 1, "jackknife"),
    ],
)
def test_about_95_in_100_intervals_hold_the_true_value(metric, size, per_cluster, method, monkeypatch):
    monkeypatch.setattr(intervals, "BOOTSTRAP_REPLICATES", 200)
    monkeypatch.setattr(intervals, "MAX_BOOTSTRAP_ITEMS", 300)
    share, methods = coverage(metric, size, per_cluster, repeats=150)
    assert methods == {method}
    assert 0.89 <= share <= 0.99
