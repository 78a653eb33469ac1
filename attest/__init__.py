"""What an evaluator says, and how it is signed: statements, commitments, record and trust files."""

from attest.errors import AttestError, Rejected, Undecided, Unreadable
from attest.trust import Trust

__all__ = ["AttestError", "Rejected", "Trust", "Undecided", "Unreadable"]
