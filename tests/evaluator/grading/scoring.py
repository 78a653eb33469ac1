"""Grade labels and predictions that are given as plain lists."""

from attest.items import Item
from evaluator.benchmark.manifest import BenchmarkManifest
from evaluator.grading import grade, summarise


def define(name, *, samples=1, seed=0, decimals=12, **settings):
    manifest = {
        "name": "sample",
        "version": "1",
        "visibility": "public",
        "items": {"file": "items.csv", "inputs": ["text"], "label": "label"},
        "grader": {"name": name, **settings},
        "conditions": {"samples": samples, "seed": seed},
        "policy": {"decimals": decimals},
    }
    return BenchmarkManifest.model_validate(manifest).definition()


def items_of(labels, domains=None, clusters=None):
    return [
        Item(f"{n:06}", "{}", str(label), domains and str(domains[n]), clusters and str(clusters[n]))
        for n, label in enumerate(labels)
    ]


def graded_by(definition, items, predictions):
    """A tuple is an item's samples; anything else is its one prediction."""
    samples = [given if isinstance(given, tuple) else (str(given),) for given in predictions]
    return grade(definition, items, samples)


def results_of(definition, labels, predictions, **groups):
    items = items_of(labels, **groups)
    return summarise(definition, items, graded_by(definition, items, predictions))
