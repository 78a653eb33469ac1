"""A transparency log in the C2SP formats. It knows nothing of what its entries mean.

Importing this package loads only what checks a log. `ledger.store` and `ledger.witness` keep one.
"""

from ledger.checkpoint import Checkpoint
from ledger.errors import LedgerError, Malformed, NotProved, StorageError
from ledger.merkle import check_consistency, check_inclusion, leaf_hash
from ledger.note import VerifierKey
from ledger.policy import Policy, VerifiedCheckpoint, open_checkpoint

__all__ = [
    "Checkpoint",
    "LedgerError",
    "Malformed",
    "NotProved",
    "Policy",
    "StorageError",
    "VerifiedCheckpoint",
    "VerifierKey",
    "check_consistency",
    "check_inclusion",
    "leaf_hash",
    "open_checkpoint",
]
