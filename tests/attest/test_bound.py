"""The selection, the bound, and how often real paths expose a real inflation."""

import random
from collections import Counter
from fractions import Fraction
from math import sqrt

import pytest
from scipy.stats import chisquare, hypergeom

from attest import transcript
from attest.bound import chance_to_catch, detectable_inflation
from attest.items import Item, item_leaf, item_salt
from attest.opening import OpenedItem, wrong_paths
from attest.predicates.evaluation import Transcript
from attest.selection import challenge_for, select_positions
from evaluator.grading import grade
from ledger.proofs import MemoryTree
from tests.forge import DEFINITION, Forge, hexdigest

SIZE, TRULY_RIGHT, INFLATION, CHECKED, TRIALS = 2000, 1400, 100, 59, 1000
SALT = bytes(32)


def test_the_documented_example():
    challenge = challenge_for("ab" * 32, "nonce")
    assert challenge == "f52c523810962c2557192f2c2b49464fa74534e6fd7527dabd623f2625949664"
    assert select_positions(challenge, 5, 1000) == (400, 300, 492, 439, 373)


def test_a_draw_has_no_repeats_and_starts_every_larger_one():
    for size in range(1, 40):
        whole = select_positions(hexdigest(str(size)), size, size)
        assert sorted(whole) == list(range(size))
        assert all(select_positions(hexdigest(str(size)), k, size) == whole[:k] for k in range(size))


def test_every_ordered_pair_is_equally_likely():
    drawn = Counter(select_positions(challenge_for("ab" * 32, str(n)), 2, 6) for n in range(6000))
    assert len(drawn) == 30
    assert chisquare(list(drawn.values())).pvalue > 0.001


def test_the_bound_is_the_tightest_that_scipys_hypergeometric_allows():
    chance = random.Random(0)
    for _ in range(200):
        size = chance.randint(1, 10 ** chance.randint(1, 6))
        checked = chance.randint(1, min(size, 1000))
        spoiled = int(detectable_inflation(checked, size) * size)
        assert hypergeom.pmf(0, size, spoiled, checked) <= 0.05 + 1e-9
        assert hypergeom.pmf(0, size, spoiled - 1, checked) > 0.05 - 1e-9


def test_59_items_are_the_fewest_that_catch_5_points_on_any_form():
    assert detectable_inflation(59, 10**9) <= Fraction(5, 100) < detectable_inflation(58, 10**9)


def exposing_positions(cheat, monkeypatch):
    """Open every position of a transcript, and return its score and where an auditor would object."""
    items = [Item(str(at), "{}", "yes") for at in range(SIZE)]
    predictions = [("yes" if at < TRULY_RIGHT else "no",) for at in range(SIZE)]
    rights = [int(at < TRULY_RIGHT + (INFLATION if cheat == "leaves" else 0)) for at in range(SIZE)]
    salts = [transcript.leaf_salt(SALT, at) for at in range(SIZE)]
    leaves = list(map(transcript.leaf, salts, predictions, rights))
    # Filling whole subtrees of wrong answers spoils the fewest paths that an inner sum can.
    filled = set(leaves[TRULY_RIGHT : TRULY_RIGHT + INFLATION] if cheat == "inner sums" else ())
    honest = transcript.parent
    with monkeypatch.context() as liar:
        liar.setattr(
            transcript, "parent", lambda a, b: honest(a, b)._replace(sum=2) if a in filled else honest(a, b)
        )
        root, paths = transcript.build(leaves, range(SIZE))

    tree, forge = MemoryTree(item_leaf(item_salt(SALT, item), item) for item in items), Forge()
    form = forge.form(forge.benchmark(), items=SIZE, items_root=tree.root().hex()).predicate
    opened = [
        OpenedItem(
            item=item,
            item_salt=item_salt(SALT, item).hex(),
            item_path=tuple(node.hex() for node in tree.inclusion_proof(at)),
            predictions=predictions[at],
            right=rights[at],
            leaf_salt=salts[at].hex(),
            transcript_path=tuple((node.hash.hex(), node.sum) for node in paths[at]),
        )
        for at, item in enumerate(items)
    ]
    faults = wrong_paths(opened, range(SIZE), form, Transcript(root.hash.hex(), root.sum), samples=1)
    regraded = grade(DEFINITION, items, predictions).right
    return root.sum, set(faults) | {at for at in range(SIZE) if regraded[at] != rights[at]}


def times_caught(exposing):
    draws = (select_positions(challenge_for("ab" * 32, f"trial {n}"), CHECKED, SIZE) for n in range(TRIALS))
    return sum(not exposing.isdisjoint(positions) for positions in draws)


@pytest.mark.parametrize("cheat", ["leaves", "inner sums"])
def test_five_points_are_caught_with_59_items_at_the_stated_rate(cheat, monkeypatch):
    score, exposing = exposing_positions(cheat, monkeypatch)
    assert Fraction(score - TRULY_RIGHT, SIZE) == Fraction(5, 100)
    rate = float(chance_to_catch(INFLATION, CHECKED, SIZE))
    assert rate >= 0.95
    assert abs(times_caught(exposing) - rate * TRIALS) <= 3 * sqrt(TRIALS * rate * (1 - rate))


def test_an_honest_record_is_never_accused(monkeypatch):
    assert exposing_positions(None, monkeypatch) == (TRULY_RIGHT, set())
