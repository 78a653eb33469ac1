"""The transcript: a Merkle sum tree over predictions, whose root fixes how many were right.

It has the shape of an RFC 6962 tree. Each node's hash covers its children's hashes and sums, so a root
sum that is too high by a share d spoils at least a share d of the paths.
"""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from attest.encoding import canonical
from attest.errors import Rejected
from attest.items import derive


class Node(NamedTuple):
    hash: bytes
    sum: int


class _Subtree(NamedTuple):
    leaves: int
    root: Node
    wanted: tuple[int, ...]  # the positions below it whose paths are being collected


def leaf_salt(secret: bytes, position: int) -> bytes:
    return derive(secret, "transcript", str(position))


def leaf(salt: bytes, predictions: Sequence[str], right: int) -> Node:
    return Node(hashlib.sha256(b"\x00" + salt + right.to_bytes(8) + canonical(predictions)).digest(), right)


def parent(left: Node, right: Node) -> Node:
    children = left.hash + left.sum.to_bytes(8) + right.hash + right.sum.to_bytes(8)
    return Node(hashlib.sha256(b"\x01" + children).digest(), left.sum + right.sum)


def build(leaves: Iterable[Node], positions: Collection[int] = ()) -> tuple[Node, dict[int, list[Node]]]:
    """The root of one or more leaves, and the path upwards from each of `positions`. It streams."""
    paths: dict[int, list[Node]] = {position: [] for position in positions}
    stack: list[_Subtree] = []

    def join_last_two() -> None:
        right, left = stack.pop(), stack.pop()
        for position in left.wanted:
            paths[position].append(right.root)
        for position in right.wanted:
            paths[position].append(left.root)
        joined = parent(left.root, right.root)
        stack.append(_Subtree(left.leaves + right.leaves, joined, left.wanted + right.wanted))

    for position, node in enumerate(leaves):
        stack.append(_Subtree(1, node, (position,) if position in paths else ()))
        while len(stack) > 1 and stack[-1].leaves == stack[-2].leaves:
            join_last_two()
    while len(stack) > 1:
        join_last_two()
    return stack[0].root, paths


def check_path(
    node: Node, position: int, path: Sequence[Node], root: Node, *, size: int, samples: int
) -> None:
    """Take `size` from the form and `samples` from the benchmark, never from whoever gave the path."""
    if not 0 <= position < size:
        raise Rejected(f"position {position} is outside a form of {size} items")
    siblings = siblings_of(position, size)
    if len(path) != len(siblings):
        raise Rejected(f"the path for position {position} has {len(path)} nodes, not {len(siblings)}")
    _check_bounds(node, samples)
    for sibling, (leaves, is_left) in zip(path, siblings, strict=True):
        # Without this bound, one subtree could carry the whole inflation and seldom be opened.
        _check_bounds(sibling, leaves * samples)
        node = parent(sibling, node) if is_left else parent(node, sibling)
    if node != root:
        raise Rejected(f"the path for position {position} does not lead to the signed transcript")


def siblings_of(position: int, size: int) -> list[tuple[int, bool]]:
    """From the leaf upwards: how many leaves each sibling covers, and whether it stands on the left."""
    siblings = []
    while size > 1:
        split = 1 << ((size - 1).bit_length() - 1)
        if position < split:
            siblings.append((size - split, False))
            size = split
        else:
            siblings.append((split, True))
            position, size = position - split, size - split
    return siblings[::-1]


def _check_bounds(node: Node, most: int) -> None:
    if len(node.hash) != 32 or not 0 <= node.sum <= most:
        raise Rejected(f"a transcript node is malformed, or claims {node.sum} right samples of {most}")
