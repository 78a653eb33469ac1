"""What an evaluator says, and how it is signed: statements, commitments, record and trust files."""

from attest.errors import AttestError, Rejected, Undecided, Unreadable
from attest.predicates.evaluation import (
    CheckedBar,
    CheckedClaim,
    ClaimVerdict,
    DomainResults,
    Metric,
    Results,
    SampleCounts,
    Transcript,
)
from attest.trust import Trust

__all__ = [
    "AttestError",
    "CheckedBar",
    "CheckedClaim",
    "ClaimVerdict",
    "DomainResults",
    "Metric",
    "Rejected",
    "Results",
    "SampleCounts",
    "Transcript",
    "Trust",
    "Undecided",
    "Unreadable",
]
