"""An open home."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import cast

from sqlalchemy import Engine
from sqlmodel import Session

from attest.envelope import split_unverified
from attest.errors import AttestError
from attest.statement import P, Statement, read_statement
from attest.trust import Trust
from evaluator.errors import Refusal
from evaluator.home.keys import Passphrase, passphrase_from_environment, read_key
from evaluator.home.settings import SETTINGS_FILE, Settings
from evaluator.home.tables import StatementRow
from evaluator.home.writer import Writer
from evaluator.reading.manifests import read_manifest
from evaluator.store import Store
from ledger.note import Signer
from ledger.store import Log, migrate, open_database

TRUST_FILE = "trust.json"
DATABASE_FILE = "evalrecord.db"
MIGRATIONS = Path(__file__).with_name("migrations")


def open_log(url: str | Path) -> Log:
    """The log, in a database that is brought up to date."""
    engine = open_database(url)
    log = Log(engine)
    migrate(engine, MIGRATIONS, "evaluator_version")
    return log


class Home:
    """Threads and processes may share one. Keys are read only when something is to be signed."""

    def __init__(self, path: Path, passphrase: Passphrase = passphrase_from_environment) -> None:
        self.path = path.absolute()
        if not (self.path / SETTINGS_FILE).is_file():
            raise Refusal(
                f"There is no evaluator in {path}. Run `evaluator init --name NAME`, or pass --home."
            )
        self.settings = read_manifest(self.path / SETTINGS_FILE, Settings)
        self.trust = self._read_trust()
        self.name = self.trust.evaluator
        self.store = Store(self.path / "store")
        # A new, empty log under the old keys would be a fork.
        if not self.settings.database and not (self.path / DATABASE_FILE).exists():
            raise Refusal(f"The database {self.path / DATABASE_FILE} is gone. Restore it from a backup.")
        self.log = open_log(self.settings.database or self.path / DATABASE_FILE)
        self._passphrase = cache(passphrase)

    @property
    def engine(self) -> Engine:
        return self.log.engine

    @property
    def secrets(self) -> list[Path]:
        """Files that no sandbox may reach."""
        return [*sorted((self.path / "keys").iterdir()), self.path / SETTINGS_FILE, self.path / DATABASE_FILE]

    def reading(self) -> Session:
        """For `with`. Rows stay usable after the block."""
        return Session(self.engine)

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """Take the log's one write lock. Not re-entrant; `statement` sees nothing of it until it ends."""
        statement_key, _ = self._signers
        with self.log.transaction() as transaction, Session(transaction.connection) as session:
            yield Writer(self.name, transaction, session, statement_key)
            session.flush()

    def checkpoint(self) -> str:
        return self.log.checkpoint(self._signers[1])

    def statement(self, statement_id: str, kind: type[P]) -> Statement[P]:
        with self.reading() as session:
            return self.statement_at(session.get_one(StatementRow, statement_id).position, kind)

    def statement_at(self, position: int, kind: type[P]) -> Statement[P]:
        raw, payload, _ = split_unverified(self.log.entry(position))
        statement = read_statement(raw, payload)
        if not isinstance(statement.predicate, kind):
            raise Refusal(
                f"{statement.id[:12]} is a {statement.predicate.kind} statement, not a {kind.kind}."
            )
        return cast(Statement[P], statement)

    @cached_property
    def _signers(self) -> tuple[Signer, Signer]:
        statement_key, log_key = (
            Signer(self.name, read_key(self.path / "keys" / name, self._passphrase))
            for name in ("statement.pem", "log.pem")
        )
        trust = self.trust
        if (
            statement_key.verifier not in trust.statement_keys.values()
            or log_key.verifier not in trust.policy.logs
        ):
            raise Refusal(
                f"The keys in {self.path} are not those in its {TRUST_FILE}. Restore both from a backup."
            )
        return statement_key, log_key

    def _read_trust(self) -> Trust:
        try:
            return Trust.parse((self.path / TRUST_FILE).read_bytes())
        except (OSError, AttestError) as error:
            raise Refusal(
                f"Cannot use {self.path / TRUST_FILE}: {error}. Restore it from a backup."
            ) from None
