import hashlib
import random

import pytest

from attest import transcript
from attest.errors import Rejected
from attest.transcript import Node


def leaves(rights):
    return [transcript.leaf(bytes([n % 256]) * 32, [str(n)], right) for n, right in enumerate(rights)]


def by_the_specification(nodes):
    if len(nodes) == 1:
        return nodes[0]
    split = max(2**power for power in range(12) if 2**power < len(nodes))
    left, right = by_the_specification(nodes[:split]), by_the_specification(nodes[split:])
    joined = b"\x01" + left.hash + left.sum.to_bytes(8, "big") + right.hash + right.sum.to_bytes(8, "big")
    return Node(hashlib.sha256(joined).digest(), left.sum + right.sum)


@pytest.mark.parametrize("size", range(1, 20))
def test_every_path_checks_and_no_altered_one_does(size):
    rights = random.Random(size).choices(range(3), k=size)
    nodes = leaves(rights)
    root, paths = transcript.build(nodes, range(size))
    assert root == by_the_specification(nodes)
    assert root.sum == sum(rights)
    for position, path in paths.items():
        transcript.check_path(nodes[position], position, path, root, size=size, samples=2)
        spoilt = [[*path, root]]
        for at, node in enumerate(path):
            for other in (node._replace(sum=node.sum ^ 1), node._replace(hash=bytes(32))):
                spoilt.append([*path[:at], other, *path[at + 1 :]])
        for wrong in spoilt:
            with pytest.raises(Rejected):
                transcript.check_path(nodes[position], position, wrong, root, size=size, samples=2)
        with pytest.raises(Rejected):
            transcript.check_path(nodes[position], position + 1, path, root, size=size, samples=2)


def test_inflation_hidden_in_one_leaf_spoils_the_paths_around_it():
    nodes = leaves([16] + [0] * 63)
    root, paths = transcript.build(nodes, range(64))
    spoilt = 0
    for position, path in paths.items():
        try:
            transcript.check_path(nodes[position], position, path, root, size=64, samples=1)
        except Rejected:
            spoilt += 1
    assert spoilt >= 16


@pytest.mark.parametrize("size", [4, 5, 7, 8, 9, 12, 13, 21])
def test_batches_change_neither_root_nor_paths(size, monkeypatch):
    nodes = [transcript.leaf(bytes([position]), ["answer"], position % 2) for position in range(size)]
    whole = transcript.build(nodes, range(size))
    monkeypatch.setattr(transcript, "_BATCH", 4)
    assert transcript.build(iter(nodes), range(size)) == whole
