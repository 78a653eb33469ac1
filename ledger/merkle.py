"""The RFC 6962 Merkle tree: its hashes, and the checking of both proofs (RFC 9162, 2.1.3 and 2.1.4)."""

from collections.abc import Iterable, Sequence
from hashlib import sha256

from ledger.errors import NotProved

HASH_SIZE = 32
EMPTY_ROOT = sha256(b"").digest()


def leaf_hash(entry: bytes) -> bytes:
    return sha256(b"\x00" + entry).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def check_inclusion(leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> None:
    """Raise NotProved unless the leaf hash stands at `index` in the tree with this size and root."""
    _require_hashes(leaf, root, *proof)
    if not 0 <= index < size:
        raise NotProved(f"a log of {size} entries has no entry {index}")
    node = leaf
    for sibling, on_left in _climb(index, size - 1, proof):
        node = node_hash(sibling, node) if on_left else node_hash(node, sibling)
    if node != root:
        raise NotProved(f"the proof for entry {index} does not lead to the log's root")


def check_consistency(
    old_size: int, old_root: bytes, new_size: int, new_root: bytes, proof: Sequence[bytes]
) -> None:
    """Raise NotProved unless the old tree is a prefix of the new one."""
    _require_hashes(old_root, new_root, *proof)
    if not 0 <= old_size <= new_size:
        raise NotProved(f"a log of {new_size} entries cannot extend one of {old_size}")
    if old_size == 0:
        holds = not proof and old_root == EMPTY_ROOT and (new_size > 0 or new_root == EMPTY_ROOT)
    elif old_size == new_size:
        holds = not proof and old_root == new_root
    else:
        holds = bool(proof) and _both_roots(old_size, old_root, new_size, proof) == (old_root, new_root)
    if not holds:
        raise NotProved(f"the log of {new_size} entries does not extend the earlier one of {old_size}")


def _both_roots(old_size: int, old_root: bytes, new_size: int, proof: Sequence[bytes]) -> tuple[bytes, bytes]:
    # The path starts at the old tree's last complete subtree. The proof omits it if it is the whole tree.
    width = old_size & -old_size
    start, *siblings = [old_root, *proof] if width == old_size else proof
    old = new = start
    for sibling, on_left in _climb((old_size - 1) // width, (new_size - 1) // width, siblings):
        if on_left:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
        else:
            new = node_hash(new, sibling)
    return old, new


def _climb(position: int, last: int, siblings: Sequence[bytes]) -> Iterable[tuple[bytes, bool]]:
    """Say which siblings are on the left, going up from `position` in a row that ends at `last`."""
    sides = []
    while last:
        if position % 2 or position < last:  # else the node has no sibling, and moves up as it is
            sides.append(position % 2 == 1)
        position, last = position // 2, last // 2
    if len(sides) != len(siblings):
        raise NotProved("the proof has the wrong number of hashes")
    return zip(siblings, sides, strict=True)


def _require_hashes(*hashes: bytes) -> None:
    if any(len(value) != HASH_SIZE for value in hashes):
        raise NotProved(f"a hash is not {HASH_SIZE} bytes long")
