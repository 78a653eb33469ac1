"""A transparency log in the C2SP formats. It knows nothing of what its entries mean.

Importing this package loads only what checks a log. `ledger.store` and `ledger.witness` keep one.
"""

from ledger.checkpoint import Checkpoint
from ledger.errors import LedgerError, Malformed, NotProved
from ledger.merkle import check_consistency, check_inclusion, leaf_hash
from ledger.note import VerifierKey
from ledger.policy import Cosignature, Group, Policy, VerifiedCheckpoint, Witness, open_checkpoint

__all__ = [
    "Checkpoint",
    "Cosignature",
    "Group",
    "LedgerError",
    "Malformed",
    "NotProved",
    "Policy",
    "VerifiedCheckpoint",
    "VerifierKey",
    "Witness",
    "check_consistency",
    "check_inclusion",
    "leaf_hash",
    "open_checkpoint",
]
