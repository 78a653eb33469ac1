"""A log and its witnesses over real HTTP. Every server is the test's own, on loopback."""

import socket
import threading
from contextlib import ExitStack, suppress

import httpx
import pytest
import uvicorn
from sqlalchemy import text

from ledger import Policy, open_checkpoint
from ledger.checkpoint import peek_unverified
from ledger.policy import Group, Witness
from ledger.store import Log, open_database
from ledger.witness.app import create_app
from ledger.witness.client import ask_witnesses, collect_cosignatures
from ledger.witness.notary import Notary
from ledger.witness.protocol import MAX_BODY_BYTES, SIZE_TYPE, Request, origin_hash
from tests.ledger.support import LOG, ORIGIN, append, entries, note_of, signer, witness_signer

FORKED = [b"rewritten", *entries(9, 1)]


@pytest.fixture
def stack(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as stack:
        yield stack


def at(name, listener):
    return Witness(name, witness_signer(name).verifier, f"http://127.0.0.1:{listener.getsockname()[1]}/")


@pytest.fixture
def serve(stack, tmp_path):
    def serve(name, logs=(LOG.verifier,)):
        engine = open_database(tmp_path / f"{name}.db")
        stack.callback(engine.dispose)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        app = create_app(Notary(engine, witness_signer(name), lambda: logs))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        return at(name, listener)

    return serve


@pytest.fixture
def faulty(stack):
    """A witness that answers one request with these bytes, and then with a byte now and then for ever."""

    def faulty(name, answer):
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        done = threading.Event()
        stack.callback(done.set)

        def respond():
            with suppress(OSError), listener.accept()[0] as connection:
                connection.sendall(answer)
                while not done.wait(0.1):
                    connection.sendall(b"x")

        threading.Thread(target=respond, daemon=True).start()
        return at(name, listener)

    return faulty


def http(status, body, length=None):
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, length or len(body), body)


def needing_all(*witnesses):
    group = Group("g", len(witnesses), tuple(witness.name for witness in witnesses))
    return Policy((LOG.verifier,), witnesses, (group,), "g")


def statuses(reports):
    return [report.status for report in reports]


def kept(log, size, policy):
    return "".join(log.cosignatures(size, [witness.key for witness in policy.witnesses]).values())


def collect(log, policy, **options):
    return collect_cosignatures(log, log.checkpoint(LOG), policy, **options)


def test_cosignatures_are_collected_and_kept_as_the_log_grows(sqlite_log, serve):
    log, policy = sqlite_log, needing_all(serve("a"), serve("b"))
    for size in (0, 3, 3, 11):
        append(log, entries(size, log.head().size))
        assert statuses(ask_witnesses(log, LOG, policy)) == ["agrees"] * 2
        assert statuses(collect(log, policy)) == ["cosigned"] * 2
        assert open_checkpoint(log.checkpoint(LOG) + kept(log, size, policy), policy).checkpoint.size == size


def test_faulty_witnesses_are_reported_and_hold_nobody_up(sqlite_log, serve, faulty, stack):
    unheard = stack.enter_context(socket.socket())
    unheard.bind(("127.0.0.1", 0))  # ours, but not listening
    expected = {
        faulty("trickles", http(200, b"", length=9999)): "no answer within 2 s",
        at("down", unheard): "refused",
        faulty("floods", http(200, bytes(2 * MAX_BODY_BYTES))): "longer than",
        faulty("errs", http(500, b"\x1b[2Joops")): r"500: '\x1b[2Joops'",
        faulty("garbles", http(409, b"many\n")): "not a plain decimal",
        serve("stranger", logs=[]): "404",
        serve("impostor")._replace(key=witness_signer("real").verifier): "another key",
        Witness("nowhere", witness_signer("nowhere").verifier): "no URL",
    }
    good = serve("good")
    append(sqlite_log, entries(3))
    *failed, last = collect(sqlite_log, needing_all(*expected, good), seconds=2)
    for report in failed:
        assert report.status == "failed" and expected[report.witness] in report.detail, report
    assert last.status == "cosigned"
    assert sqlite_log.best_cosigned([good.key], 0) == 3


@pytest.mark.parametrize(
    ("restored", "status"), [(entries(4), "longer"), (FORKED[:5], "different"), (FORKED, "different")]
)
def test_a_log_that_lost_or_changed_entries_is_told_so(sqlite_log, serve, tmp_path, restored, status):
    policy = needing_all(serve("a"))
    append(sqlite_log, entries(5))
    collect(sqlite_log, policy)
    other = Log(open_database(tmp_path / "restored.db"))
    append(other, restored)
    for (report,) in (ask_witnesses(other, LOG, policy), collect(other, policy)):
        assert (report.status, report.diverged) == (status, True)
    assert not kept(other, len(restored), policy)


def test_asking_shows_the_witness_nothing_new(sqlite_log, serve):
    witness = serve("a")
    append(sqlite_log, entries(5))
    ask_witnesses(sqlite_log, LOG, needing_all(witness))
    assert peek_unverified(httpx.get(f"{witness.url}{origin_hash(ORIGIN)}/checkpoint").text).size == 0


def test_being_overtaken_by_another_writer_is_no_alarm(sqlite_log, serve):
    policy = needing_all(serve("a"))
    append(sqlite_log, entries(5))
    collect(sqlite_log, policy)
    assert statuses(collect_cosignatures(sqlite_log, note_of(entries(3)), policy)) == ["agrees"]


def test_a_witness_follows_a_log_across_a_change_of_key(sqlite_log, serve):
    rotated = signer(secret="new")
    policy = needing_all(serve("a", logs=[LOG.verifier, rotated.verifier]))
    append(sqlite_log, entries(2))
    collect(sqlite_log, policy)
    append(sqlite_log, entries(4, 2))
    assert statuses(collect_cosignatures(sqlite_log, sqlite_log.checkpoint(rotated), policy)) == ["cosigned"]


def test_the_servers_own_answers(serve, tmp_path):
    with httpx.Client(base_url=serve("a").url) as client:
        conflict = client.post("add-checkpoint", content=Request(1, [], note_of(entries(1))).encode())
        assert (conflict.status_code, conflict.text, conflict.headers["content-type"]) == (
            409,
            "0\n",
            SIZE_TYPE,
        )
        assert client.post("add-checkpoint", content=iter([bytes(MAX_BODY_BYTES), b"x"])).status_code == 413
        assert client.get(f"{origin_hash(ORIGIN)}/checkpoint").status_code == 404
        with open_database(tmp_path / "a.db").begin() as connection:
            connection.execute(text("DROP TABLE witness_checkpoints"))
        broken = client.post("add-checkpoint", content=Request(0, [], note_of(entries(1))).encode())
        assert broken.status_code == 503 and str(tmp_path) not in broken.text
