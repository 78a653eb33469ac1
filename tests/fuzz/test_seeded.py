"""Every target, for a moment, with the same changes each time."""

from collections import Counter
from random import Random

import pytest

from ledger import note
from tests.fuzz import targets
from tests.fuzz.targets import TARGETS, Hang, Target

RUNS = 400
GOOD = {"read", "verified", "consistent"}


def outcomes(name):
    target, random = TARGETS[name], Random(name)
    seeds, counts = target.seeds(), Counter()
    for _ in range(RUNS):
        data = random.choice(seeds)
        for _ in range(random.choice((1, 1, 2, 3))):
            data = target.mutate(data, random.choice(seeds), random)
        try:
            counts[target.outcome(data)] += 1
        except BaseException as error:
            error.add_note(f"The input was {data!r}")
            raise
    return counts


@pytest.mark.parametrize("name", TARGETS)
def test_nothing_but_a_refusal_comes_out(name):
    assert GOOD & set(map(TARGETS[name].outcome, TARGETS[name].seeds())), "no seed gets through the parser"
    assert set(outcomes(name)) - GOOD, "no change was refused"


@pytest.mark.parametrize("name", ["signed-record", "signed-opinion", "signed-log"])
def test_signed_nonsense_reaches_the_rules_and_the_report(name):
    counts = outcomes(name)
    assert counts["rejected"] >= 10 and counts["verified"] + counts["consistent"] >= 10


def test_the_story_with_most_kinds_is_lawful():
    [story, *_] = TARGETS["signed-log"].seeds()
    assert TARGETS["signed-log"].outcome(story) == "consistent"
    assert TARGETS["signed-record"].outcome(story) == "verified"


@pytest.mark.parametrize("name", ["record", "note", "checkpoint"])
def test_a_verifier_that_skipped_signatures_would_be_found(name, monkeypatch):
    monkeypatch.setattr(note.VerifierKey, "verifies", lambda *_: True)
    monkeypatch.setattr("verify_cli.authenticate.check_inclusion", lambda *_: None)
    with pytest.raises(AssertionError):
        outcomes(name)


def test_a_hang_would_be_found(monkeypatch):
    monkeypatch.setattr(targets, "MAX_CPU_SECONDS", 0.01)
    with pytest.raises(Hang):
        Target(lambda data: [None for _ in iter(int, 1) if data], list, Exception).outcome(b"")
