"""A durable log in SQLite or PostgreSQL, in a database that an application can share."""

from ledger.store.database import open_database, snapshot, write_transaction
from ledger.store.log import Log, Transaction, TreeHead
from ledger.store.schema import migrate

__all__ = ["Log", "Transaction", "TreeHead", "migrate", "open_database", "snapshot", "write_transaction"]
