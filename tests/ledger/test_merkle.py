from base64 import b64decode
from hashlib import sha256

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger import NotProved, check_consistency, check_inclusion, leaf_hash
from ledger.merkle import EMPTY_ROOT, node_hash
from ledger.proofs import MemoryTree, root_of
from tests.ledger.support import entries, flipped, vectors

LEAVES = [leaf_hash(entry) for entry in entries(8200)]
TREE = MemoryTree(LEAVES)
SMALL = 34


def holds(check, *arguments):
    try:
        check(*arguments)
    except NotProved:
        return False
    return True


def spoiled(proof):
    """The proof with each hash corrupted, dropped and doubled in turn, and with one more."""
    for at, value in enumerate(proof):
        for replacement in ([flipped(value)], [], [value, value]):
            yield [*proof[:at], *replacement, *proof[at + 1 :]]
    yield [*proof, EMPTY_ROOT]


def root_by_definition(leaves):
    if len(leaves) == 1:
        return leaves[0]
    split = 1 << (len(leaves) - 1).bit_length() - 1
    return sha256(b"\x01" + root_by_definition(leaves[:split]) + root_by_definition(leaves[split:])).digest()


def test_root_vectors():
    known = vectors("rfc6962/roots.json")
    leaves = [leaf_hash(bytes.fromhex(entry)) for entry in known["leaves_hex"]]
    tree = MemoryTree(leaves)
    for size, root in enumerate(known["roots_hex_by_size"]):
        assert root_of(leaves[:size]).hex() == tree.root(size).hex() == root
    for height, level in enumerate(known["nodes_hex_by_level"]):
        assert [node.hex() for node in tree.nodes([(height, at) for at in range(len(level))])] == level


def test_inclusion_vectors():
    cases = vectors("rfc6962/inclusion.json")
    assert len(cases) == 98
    for case in cases:
        leaf, root, *proof = map(b64decode, [case["leafHash"], case["root"], *(case["proof"] or [])])
        accepted = holds(check_inclusion, leaf, case["leafIdx"], case["treeSize"], proof, root)
        assert accepted != case["wantErr"], case["name"]


def test_consistency_vectors():
    cases = vectors("rfc6962/consistency.json")
    assert len(cases) == 98
    short_roots = "additional/sizes-are-equal-one-and-proof-is-empty"  # labelled valid, with 12-byte roots
    for case in cases:
        old, new, *proof = map(b64decode, [case["root1"], case["root2"], *(case["proof"] or [])])
        accepted = holds(check_consistency, case["size1"], old, case["size2"], new, proof)
        assert accepted != (case["wantErr"] or case["name"] == short_roots), case["name"]


@pytest.mark.parametrize("size", [1, 2, 3, 7, 4095, 4096, 4097, 8192, 8200])
def test_batched_roots_follow_the_definition(size):
    assert root_of(iter(LEAVES[:size])) == TREE.root(size) == root_by_definition(LEAVES[:size])


def test_every_small_inclusion_proof_holds_and_no_spoiled_one_does():
    for size in range(1, SMALL):
        root = TREE.root(size)
        for index, leaf in enumerate(LEAVES[:size]):
            proof = TREE.inclusion_proof(index, size)
            check_inclusion(leaf, index, size, proof, root)
            assert not any(holds(check_inclusion, leaf, index, size, bad, root) for bad in spoiled(proof))
            assert not holds(check_inclusion, flipped(leaf), index, size, proof, root)
            places = [at for at in range(-1, size + 1) if holds(check_inclusion, leaf, at, size, proof, root)]
            assert places == [index]


def test_every_small_consistency_proof_holds_and_no_spoiled_one_does():
    for new_size in range(SMALL):
        for old_size in range(new_size + 1):
            old, new = TREE.root(old_size), TREE.root(new_size)
            proof = TREE.consistency_proof(old_size, new_size)
            check_consistency(old_size, old, new_size, new, proof)
            assert not any(holds(check_consistency, old_size, old, new_size, new, p) for p in spoiled(proof))
            assert not holds(check_consistency, old_size, flipped(old), new_size, new, proof)
            if old_size or not new_size:  # every tree extends the empty one
                assert not holds(check_consistency, old_size, old, new_size, flipped(new), proof)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, len(LEAVES)), min_size=2, max_size=2, unique=True).map(sorted))
def test_proofs_hold_in_larger_trees(pair):
    index, size = pair
    check_inclusion(LEAVES[index], index, size, TREE.inclusion_proof(index, size), TREE.root(size))
    check_consistency(index, TREE.root(index), size, TREE.root(size), TREE.consistency_proof(index, size))


def test_an_inner_node_cannot_pass_for_an_entry():
    children = LEAVES[0] + LEAVES[1]
    assert not holds(check_inclusion, leaf_hash(children), 0, 2, [node_hash(*LEAVES[2:4])], TREE.root(4))


def test_a_tree_refuses_sizes_that_it_has_not_reached():
    tree = MemoryTree(LEAVES[:3])
    for ask in [lambda: tree.root(4), lambda: tree.inclusion_proof(3), lambda: tree.consistency_proof(4)]:
        with pytest.raises(IndexError):
            ask()
