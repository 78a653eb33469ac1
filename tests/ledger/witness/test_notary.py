"""A witness's answers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ledger import Checkpoint, Policy, VerifierKey, leaf_hash, open_checkpoint
from ledger.checkpoint import sign_checkpoint
from ledger.merkle import EMPTY_ROOT
from ledger.policy import Witness
from ledger.proofs import MemoryTree
from ledger.store import open_database
from ledger.witness.notary import Notary
from ledger.witness.protocol import SIZE_TYPE, Request, origin_hash
from tests.ledger.support import LOG, ORIGIN, entries, note_of, signer, vectors, witness_signer

WITNESS = witness_signer("a")


@pytest.fixture
def notary(engine):
    return Notary(engine, WITNESS, lambda: [LOG.verifier])


def request(old_size, logged):
    proof = MemoryTree(map(leaf_hash, logged)).consistency_proof(old_size)
    return Request(old_size, proof, note_of(logged)).encode()


def witnessed(note, log_key=LOG.verifier):
    return open_checkpoint(note, Policy((log_key,), (Witness("a", WITNESS.verifier),), quorum="a"))


def test_witness_vectors(engine):
    known = vectors("witness/add-checkpoint.json")
    key = VerifierKey.parse(known["log_vkey"])
    notary = Notary(engine, WITNESS, lambda: [key])
    assert len(known["steps"]) == 9
    for step in known["steps"]:
        reply = notary.add_checkpoint(step["body"].encode())
        assert reply.status == step["status"]
        if reply.status == 409:
            assert (reply.body, reply.content_type) == (step["response_body"], SIZE_TYPE)
        if reply.status == 200:
            assert witnessed(Request.parse(step["body"].encode()).note + reply.body, key).witnessed_at


def test_after_a_restart_it_still_refuses_a_rollback_or_a_fork(notary, url):
    assert notary.add_checkpoint(request(0, entries(5))).status == 200
    engine = open_database(url)
    restarted = Notary(engine, WITNESS, lambda: [LOG.verifier])
    forked = [b"rewritten", *entries(8, 1)]
    for body, status in [
        (request(0, entries(3)), 409),
        (Request(5, [], note_of(entries(3))).encode(), 400),
        (request(5, forked[:5]), 409),
        (request(5, forked), 422),
        (request(5, entries(5)), 200),
        (request(5, entries(8)), 200),
    ]:
        assert restarted.add_checkpoint(body).status == status
    engine.dispose()


def test_of_racing_forks_only_one_is_cosigned(notary):
    notary.add_checkpoint(request(0, entries(2)))
    forks = [request(2, [*entries(2), bytes([fork])]) for fork in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert sorted(reply.status for reply in pool.map(notary.add_checkpoint, forks)) == [200] + [409] * 7


def test_bad_requests_leave_no_trace(notary):
    good = request(0, entries(2))
    for body, status in [
        (b"", 400),
        (b"\xff" + good, 400),
        (good.replace(b"old 0", b"old 00"), 400),
        (Request(0, [EMPTY_ROOT] * 64, note_of(entries(2))).encode(), 400),
        (Request(0, [EMPTY_ROOT], note_of(entries(2))).encode(), 422),
        (Request(0, [], sign_checkpoint(Checkpoint(ORIGIN, 0, bytes(32)), LOG)).encode(), 422),
        (
            Request(
                0, [], sign_checkpoint(Checkpoint(ORIGIN, 1, bytes(32)), signer(secret="thief"))
            ).encode(),
            403,
        ),
    ]:
        assert notary.add_checkpoint(body).status == status
    assert notary.latest(origin_hash(ORIGIN)) is None


def test_lines_that_a_stranger_adds_are_not_republished(notary):
    assert notary.add_checkpoint(request(0, entries(2)) + "— graffiti QUJDREVG\n".encode() * 99).status == 200
    shown = notary.latest(origin_hash(ORIGIN))
    assert "graffiti" not in shown
    assert witnessed(shown).checkpoint.size == 2
