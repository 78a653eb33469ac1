"""Opening and migrating databases."""

import multiprocessing
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect, text

from ledger.errors import StorageError
from ledger.store import Log, database, migrate, open_database, tables
from ledger.store import log as log_module
from ledger.witness import notary
from tests.ledger.support import append


def write_revision(folder, number, body):
    before = f"{number - 1:04}" if number > 1 else None
    head = f"from alembic import op\nrevision, down_revision = '{number:04}', {before!r}\n"
    (folder / f"{number:04}_step.py").write_text(f"{head}def upgrade():\n    {body}\n")


@pytest.mark.parametrize(
    ("owner", "models"), [(log_module, tables), (notary, notary)], ids=["log", "witness"]
)
def test_models_and_migrations_agree(engine, owner, models):
    migrate(engine, owner.MIGRATIONS, owner.VERSION_TABLE)
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": owner.VERSION_TABLE})
        assert compare_metadata(context, models.METADATA) == []


def test_an_application_keeps_its_own_history_beside_the_ledgers(log, tmp_path):
    write_revision(tmp_path, 1, "op.execute('CREATE TABLE a (x INTEGER)')")
    migrate(log.engine, tmp_path, "app_version")
    write_revision(tmp_path, 2, "op.execute('CREATE TABLE b (x INTEGER)')")
    write_revision(tmp_path, 3, "op.rename_table('b', 'c')")
    migrate(log.engine, tmp_path, "app_version")
    assert {"a", "c", "app_version", "ledger_version"} <= set(inspect(log.engine).get_table_names())
    assert Log(log.engine).head().size == 0


def test_a_failed_migration_changes_nothing(engine, tmp_path):
    write_revision(tmp_path, 1, "op.execute('CREATE TABLE a (x INTEGER)')")
    write_revision(tmp_path, 2, "raise KeyError")
    with pytest.raises(KeyError):
        migrate(engine, tmp_path, "app_version")
    assert inspect(engine).get_table_names() == []


def test_a_database_from_a_newer_version_is_refused(log):
    with log.engine.begin() as connection:
        connection.execute(text("UPDATE ledger_version SET version_num = '0999'"))
    with pytest.raises(StorageError, match="made by a newer version"):
        Log(log.engine)


def test_processes_that_start_at_once_share_one_log(url, engine):
    fork = multiprocessing.get_context("fork")
    barrier = fork.Barrier(6)

    def start():
        barrier.wait()
        append(Log(open_database(url)), [b"hello"])

    processes = [fork.Process(target=start) for _ in range(barrier.parties)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 6
    assert Log(engine).check().size == 6


def test_an_up_to_date_database_opens_without_alembic(sqlite_log):
    code = (
        "import sys, ledger.store as s; s.Log(s.open_database(sys.argv[1])); print('alembic' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, str(sqlite_log.engine.url)]) == b"False\n"


def test_sqlite_syncs_every_commit(sqlite_log):
    with sqlite_log.engine.connect() as connection:
        settings = [connection.scalar(text(f"PRAGMA {name}")) for name in ("journal_mode", "synchronous")]
    assert settings == ["wal", 2]


def test_a_writer_does_not_wait_for_ever(url, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.05)
    log = Log(open_database(url))
    with log.transaction(), pytest.raises(StorageError, match="another writer"):
        append(log, [b"waits"])
    assert append(log, [b"goes through"]) == 0
    log.engine.dispose()


@pytest.mark.parametrize(
    "bad", ["log.db", "mysql://u:hunter2@localhost/d", "sqlite://", "postgresql://u:hunter2@localhost:x/d"]
)
def test_an_unusable_url_is_explained_without_its_password(bad):
    with pytest.raises(StorageError, match="use sqlite:///PATH") as raised:
        open_database(bad)
    assert "hunter2" not in str(raised.value)


def test_a_missing_driver_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(StorageError, match=r"evalrecord\[postgres\]"):
        open_database(f"postgresql:///log?host={tmp_path}")


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    path = tmp_path / "why? 100%.db"
    path.write_bytes(b"my notes" * 100)
    with pytest.raises(StorageError, match=r"100%\.db: file is not a database"):
        Log(open_database(path))
    assert path.read_bytes() == b"my notes" * 100
    with pytest.raises(StorageError, match="unable to open"):
        Log(open_database(tmp_path / "absent" / "log.db"))
