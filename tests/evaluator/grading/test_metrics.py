import itertools
import random
from fractions import Fraction

import numpy as np
import pytest

from attest.encoding import canonical
from evaluator.grading import headline, item_scores, summarise
from evaluator.grading.metrics import pass_at_k
from evaluator.grading.summary import most_bytes
from tests.evaluator.grading.scoring import define, graded_by, items_of, results_of
from tests.needs import module


def fitted(data_set, model):
    """A weak model, fitted on half of a real data set, and the other half."""
    features, labels = getattr(module("sklearn.datasets"), f"load_{data_set}")(return_X_y=True)
    return model.fit(features[::2], labels[::2]), features[1::2], labels[1::2]


def values(metrics):
    assert all(float(metric.low) < float(metric.value) <= float(metric.high) for metric in metrics)
    return {metric.name: float(metric.value) for metric in metrics}


def test_class_metrics_equal_scikit_learns_overall_and_by_domain():
    reference = module("sklearn.metrics")
    model, features, labels = fitted("digits", module("sklearn.naive_bayes").GaussianNB())
    given, domains = model.predict(features), labels // 5
    results = results_of(
        define("exact", metrics=["accuracy", "macro_f1"]), labels, given, domains=list(domains)
    )
    assert [(domain.name, domain.items) for domain in results.domains] == [("0", 449), ("1", 449)]
    for part, rows in zip(
        [results, *results.domains], [domains >= 0, domains == 0, domains == 1], strict=True
    ):
        expected = {
            "accuracy": reference.accuracy_score(labels[rows], given[rows]),
            "macro_f1": reference.f1_score(labels[rows], given[rows], average="macro"),
        }
        assert values(part.metrics) == pytest.approx(expected, abs=1e-11)


def test_regression_metrics_equal_scikit_learns():
    reference = module("sklearn.metrics")
    model, features, labels = fitted("diabetes", module("sklearn.linear_model").Ridge())
    given = model.predict(features)
    expected = {
        "rmse": reference.root_mean_squared_error(labels, given),
        "mae": reference.mean_absolute_error(labels, given),
        "r2": reference.r2_score(labels, given),
    }
    assert values(results_of(define("regression"), labels, given).metrics) == pytest.approx(
        expected, abs=1e-11
    )


@pytest.mark.parametrize("data_set", ["breast_cancer", "wine"])
def test_probability_metrics_equal_scikit_learns_with_ties_and_zeros(data_set):
    reference = module("sklearn.metrics")
    model, features, labels = fitted(data_set, module("sklearn.neighbors").KNeighborsClassifier())
    table = model.predict_proba(features)
    given = table[:, 1] if table.shape[1] == 2 else table
    expected = {
        "log_loss": reference.log_loss(labels, given),
        "roc_auc": reference.roc_auc_score(labels, given, multi_class="ovr"),
        "brier": reference.brier_score_loss(labels, given),
        "accuracy": reference.accuracy_score(labels, table.argmax(axis=1)),
        "macro_f1": reference.f1_score(labels, table.argmax(axis=1), average="macro"),
    }
    definition = define("probability", metrics=list(expected), classes=list(map(str, model.classes_)))
    assert values(results_of(definition, labels, given.tolist()).metrics) == pytest.approx(
        expected, abs=1e-11
    )


def test_no_answer_is_a_miss_and_no_class():
    results = results_of(define("exact", metrics=["macro_f1"], decimals=4), "aabb", ["a", (), "b", "b"])
    assert (results.metrics[0].value, results.missing) == ("0.8333", 1)


def test_pass_at_k_has_the_known_values_and_counts_the_subsets():
    known = {(3, 10, 5): Fraction(11, 12), (3, 6, 2): Fraction(4, 5), (1, 200, 100): Fraction(1, 2)}
    assert {arguments: pass_at_k(*arguments) for arguments in known} == known
    for right, k in itertools.product(range(7), range(1, 7)):
        subsets = list(itertools.combinations([True] * right + [False] * (6 - right), k))
        assert pass_at_k(right, 6, k) == Fraction(sum(map(any, subsets)), len(subsets))


def test_the_headline_is_exact_and_missing_samples_are_wrong():
    definition = define("number", samples=10, metrics=["pass@5"])
    graded = graded_by(definition, items_of([1, 2]), [("1", "1", "1", "0"), ()])
    assert (graded.right, graded.missing) == ([3, 0], 16)
    assert item_scores(definition, graded) == [Fraction(11, 12), 0]
    assert headline(definition, graded) == Fraction(11, 24)


def test_only_a_mean_has_item_scores():
    graded = graded_by(define("regression"), items_of([1, 2]), [1.5, 0])
    assert item_scores(define("regression", metrics=["mae"]), graded) == [Fraction(1, 2), 2]
    assert item_scores(define("regression", metrics=["rmse"]), graded) is None


@pytest.mark.parametrize(
    ("grader", "name", "labels", "given", "method"),
    [
        ("regression", "r2", [0.1] * 3, [1, 2, 3], "undefined: the labels do not vary"),
        ("probability", "roc_auc", [1, 1], [0.2, 0.9], "undefined: a class has no items"),
        ("regression", "r2", [0, 1], [1e30, 0], "undefined: too large to write"),
    ],
)
def test_what_is_undefined_is_null_and_says_why(grader, name, labels, given, method):
    [metric] = results_of(define(grader, metrics=[name]), labels, given).metrics
    assert (metric.value, metric.low, metric.high, metric.method) == (None, None, None, method)


def test_results_depend_on_the_seed_but_not_on_the_order_of_items():
    chance = np.random.default_rng(0)
    items = items_of(chance.normal(size=120), domains=[0, 1] * 60, clusters=[n // 2 for n in range(120)])
    pairs = list(zip(items, chance.normal(size=120), strict=True))

    def results(pairs, seed):
        definition = define("regression", seed=seed)
        items, given = zip(*pairs, strict=True)
        return summarise(definition, items, graded_by(definition, items, given))

    first = results(pairs, 0)
    assert first == results(random.Random(0).sample(pairs, 120), 0) != results(pairs, 1)
    assert len(canonical([first.metrics, first.domains])) <= most_bytes(define("regression"), "01")
