"""Bringing a database up to date with a folder of Alembic revisions."""

from pathlib import Path

from sqlalchemy import Connection, Engine, String, column, inspect, select, table

from ledger.errors import StorageError
from ledger.store.database import describe, write_transaction


def migrate(engine: Engine, scripts: Path, version_table: str) -> None:
    """Apply, in one transaction, the revisions in `scripts` that the database lacks.

    The revision "0001" is the file `0001_anything.py`. That convention tells us the newest revision
    without importing Alembic, which is slow. The folder needs no `env.py`.
    """
    known = sorted(script.name.partition("_")[0] for script in scripts.glob("[0-9]*_*.py"))
    with engine.connect() as connection:
        if _revision(connection, version_table) == known[-1]:
            return
    with write_transaction(engine) as connection:
        current = _revision(connection, version_table)  # another process may have been first
        if current is not None and current not in known:
            raise StorageError(
                f"the database {describe(engine)} was made by a newer version (schema {current}, "
                f"and this one knows up to {known[-1]}); upgrade evalrecord"
            )
        _upgrade(connection, scripts, version_table, current)


def _revision(connection: Connection, version_table: str) -> str | None:
    if not inspect(connection).has_table(version_table):
        return None
    return connection.scalar(select(column("version_num", String)).select_from(table(version_table)))


def _upgrade(connection: Connection, scripts: Path, version_table: str, current: str | None) -> None:
    from alembic.operations import Operations
    from alembic.runtime.migration import MigrationContext, MigrationStep
    from alembic.script import ScriptDirectory

    directory = ScriptDirectory(scripts, version_locations=[scripts])
    missing = reversed(list(directory.iterate_revisions("head", current)))
    steps = [MigrationStep.upgrade_from_script(directory.revision_map, script) for script in missing]
    options = {"version_table": version_table, "fn": lambda *_: steps}
    context = MigrationContext.configure(connection, opts=options)
    with Operations.context(context):
        context.run_migrations()
