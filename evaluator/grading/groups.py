"""The sets of items that results are given for: all of them, and each domain."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from attest.items import Item
from evaluator.grading.graded import Integers


class Group(NamedTuple):
    rows: Integers
    clusters: list[str | None] | None  # of those rows, if the items have clusters


def grouped(items: Sequence[Item]) -> tuple[Group, dict[str, Group]]:
    """The whole, and the domains in order of their names."""
    # Resampling goes by position, and two evaluators hold the same items in different secret orders.
    by_id = sorted(range(len(items)), key=lambda row: items[row].id)
    domains = defaultdict(list)
    for row in by_id:
        if (domain := items[row].domain) is not None:
            domains[domain].append(row)

    def group(rows: list[int]) -> Group:
        return Group(
            np.array(rows), None if items[0].cluster is None else [items[row].cluster for row in rows]
        )

    return group(by_id), {name: group(rows) for name, rows in sorted(domains.items())}
