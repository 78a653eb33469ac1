"""The log's behaviour, which is the same on SQLite and PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from sqlalchemy import MetaData, event, text
from sqlalchemy.exc import IntegrityError
from sqlmodel import Field, Session, SQLModel, select

from ledger import Malformed, Policy, leaf_hash, open_checkpoint
from ledger.cosignature import cosign
from ledger.errors import DamagedLog, StorageError
from ledger.merkle import EMPTY_ROOT
from ledger.proofs import MemoryTree
from ledger.store import Log, open_database
from tests.ledger.support import LOG, append, checkpoint_of, entries, note_of, signer, witness_signer


class ApplicationTable(SQLModel):
    metadata = MetaData()


class Ticket(ApplicationTable, table=True):
    name: str = Field(primary_key=True)


@pytest.fixture
def tickets(engine):
    ApplicationTable.metadata.create_all(engine)

    def names():
        with Session(engine) as session:
            return session.exec(select(Ticket.name)).all()

    return names


def test_a_new_log_is_empty(log):
    assert log.head() == log.check() == (0, EMPTY_ROOT)
    assert list(log.entries()) == []
    assert log.checkpoint(LOG) == note_of([])
    assert append(log, []) == 0


def test_roots_and_proofs_equal_those_of_a_tree_in_memory(log):
    for start, stop in [(0, 1), (1, 2), (2, 7), (7, 8), (8, 19)]:
        assert append(log, entries(stop, start)) == start
    tree = MemoryTree(map(leaf_hash, entries(19)))
    assert log.head() == log.check() == (19, tree.root())
    for size in range(20):
        assert log.root(size) == tree.root(size)
        for index in range(size):
            assert log.inclusion_proof(index, size) == tree.inclusion_proof(index, size)
            assert log.consistency_proof(index, size) == tree.consistency_proof(index, size)


def test_entries_come_back_byte_for_byte_after_reopening(log, url):
    written = [b"", bytes(range(256)), b"\xff" * 65_535, b"", *entries(600)]
    append(log, written)
    reopened = Log(open_database(url))
    assert list(reopened.entries()) == written
    assert list(reopened.entries(255, 513)) == written[255:513]
    assert reopened.entry(2) == written[2]
    reopened.engine.dispose()


def test_an_entry_too_long_for_a_bundle_is_refused_with_its_batch(log):
    with pytest.raises(Malformed, match="65,535"):
        append(log, [b"fine", bytes(65_536)])
    assert log.head().size == 0


def test_nothing_past_the_head_can_be_asked_for(log):
    append(log, entries(3))
    for ask in [
        lambda: log.entry(3),
        lambda: log.entry(-1),
        lambda: log.entry(2**70),
        lambda: log.entries(0, 4),
        lambda: log.root(4),
        lambda: log.inclusion_proof(3, 3),
        lambda: log.inclusion_proof(0, 4),
        lambda: log.consistency_proof(3, 2),
    ]:
        with pytest.raises(IndexError):
            ask()


def test_an_uncommitted_head_is_never_signed(log):
    with log.transaction() as transaction:
        transaction.append(entries(2))
        assert transaction.append(entries(3, 2)) == 2
        assert transaction.head.size == 3
        assert log.checkpoint(LOG) == note_of([])
    assert log.checkpoint(LOG) == note_of(entries(3))


def test_an_applications_rows_commit_with_the_entries(log, tickets):
    with log.transaction() as transaction, Session(transaction.connection) as session:
        session.add(Ticket(name="a"))
        session.commit()
        assert tickets() == []
        transaction.append([b"a"])
    assert (tickets(), log.head().size) == (["a"], 1)


def test_an_exception_undoes_both(log, tickets):
    with (
        pytest.raises(KeyError),
        log.transaction() as transaction,
        Session(transaction.connection) as session,
    ):
        session.add(Ticket(name="a"))
        session.commit()
        transaction.append([b"a"])
        raise KeyError
    assert (tickets(), log.head().size) == ([], 0)


def test_a_swallowed_rollback_is_not_taken_for_a_commit(log, tickets):
    with pytest.raises(StorageError, match="ended early"), log.transaction() as transaction:
        transaction.append([b"a"])
        transaction.connection.execute(text("INSERT INTO ticket VALUES ('a')"))
        with Session(transaction.connection) as session, suppress(IntegrityError):
            session.add(Ticket(name="a"))
            session.flush()
    assert log.head().size == 0


def test_a_transaction_that_postgresql_aborted_is_not_taken_for_a_commit(postgres_url):
    log = Log(open_database(postgres_url))
    with pytest.raises(StorageError, match="ended early"), log.transaction() as transaction:
        transaction.append([b"a"])
        with suppress(IntegrityError):
            transaction.connection.execute(text("INSERT INTO ledger_head SELECT * FROM ledger_head"))
    log.engine.dispose()


def test_threads_that_read_the_head_and_then_append_take_turns(log):
    def append_next(_):
        with log.transaction() as transaction:
            transaction.append([b"entry %d" % transaction.head.size])
            log.head()  # the lock's holder can still get a second connection

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(append_next, range(60)))
    assert list(log.entries()) == entries(60)


def test_an_append_and_a_proof_read_logarithmically_many_rows(log):
    append(log, entries(2047))
    log.head()
    parameters = []
    event.listen(log.engine, "before_cursor_execute", lambda *call: parameters.append(len(call[3])))
    log.inclusion_proof(0, 2047)
    assert len(parameters) == 1 and parameters[0] <= 2 * 11  # one query: the path and the right edge
    append(log, [b"one more"])
    assert sum(parameters[1:]) == 11 + 3 + 2  # the frontier, one row and the head


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE ledger_entries SET data = hashes WHERE position = 2", "entry 2 does not match"),
        ("UPDATE ledger_entries SET hashes = data WHERE position = 3", "entry 3 does not match"),
        ("DELETE FROM ledger_entries WHERE position = 4", "missing"),
        ("UPDATE ledger_head SET size = 4", "head's root"),
        ("INSERT INTO ledger_entries SELECT 5, hashes, data FROM ledger_entries LIMIT 1", "past its head"),
        ("DELETE FROM ledger_head", "head is missing"),
    ],
)
def test_check_finds_damage(log, damage, message):
    append(log, entries(5))
    with log.engine.begin() as connection:
        connection.execute(text(damage))
    with pytest.raises(DamagedLog, match=message):
        log.check()


def test_a_damaged_head_is_neither_signed_nor_extended(log):
    append(log, entries(5))
    with log.engine.begin() as connection:
        connection.execute(text("UPDATE ledger_head SET size = 4"))
    with pytest.raises(DamagedLog):
        log.checkpoint(LOG)
    with pytest.raises(DamagedLog):
        append(log, [b"more"])


def test_the_newest_checkpoint_that_most_witnesses_cosigned_is_found(log):
    a, b = witness_signer("a"), witness_signer("b")
    witnesses = f"witness a {a.verifier}\nwitness b {b.verifier}\n"
    both, keys = Policy.parse(f"{witnesses}group g all a b\nquorum g\n"), [a.verifier, b.verifier]
    append(log, entries(9))
    assert log.best_cosigned(keys, 0) is None
    for size, witness, time in [(2, a, 10), (2, b, 11), (4, a, 20), (4, b, 21), (4, b, 99), (7, a, 30)]:
        log.add_cosignatures(
            size, {witness.verifier: cosign(checkpoint_of(entries(size)).text, witness, time)}
        )

    assert [log.best_cosigned(keys, least) for least in (0, 4, 5, 8)] == [4, 4, 7, None]
    assert log.best_cosigned([a.verifier], 0) == 7
    rotated = signer(secret="new")
    note = log.checkpoint(rotated, 4) + "".join(log.cosignatures(4, keys).values())
    opened = open_checkpoint(note, both.with_logs([rotated.verifier]))
    assert (opened.checkpoint.size, opened.witnessed_at) == (4, 21)


def test_an_earlier_size_is_not_signed_from_damaged_hashes(log):
    append(log, entries(8))
    with log.engine.begin() as connection:
        connection.execute(text("UPDATE ledger_entries SET hashes = :h WHERE position = 2"), {"h": bytes(32)})
    with pytest.raises(DamagedLog):
        log.checkpoint(LOG, 3)
