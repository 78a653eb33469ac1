"""What the check of one entry hands on to the rules of the whole log. Small, since it crosses processes."""

from typing import Any

from msgspec import Struct

from attest.predicates.evaluation import Evaluation, Outcome
from attest.predicates.submission import Submission
from verify_cli.authenticate import Logged


class _Fact(Struct, array_like=True, tag=True, gc=False):
    index: int


class Submitted(_Fact):
    id: str
    benchmark: str
    form: str | None
    submitter: str
    attempt: int
    aborted: int
    previous: str | None
    issued_at: str


class Evaluated(_Fact):
    id: str
    submission: int  # its index
    submitter: str
    form: str
    outcome: Outcome
    has_results: bool
    headline: str | None
    is_withheld: bool
    standing: str | None
    opened: int


class Whole(_Fact):
    """An authentic statement that has yet to meet the rules, or that a later batch will need."""

    payload: bytes


class Disowned(_Fact):
    """Signed by a key that had been retired: an intruder's work, if the evaluator goes on to say so."""

    payload: bytes | None  # None if it cannot be read


class Faulty(_Fact):
    """An entry that is not the evaluator's statement, as far as the trust file goes."""

    problem: str
    unknown_keyid: str | None = None  # if the trust file lacks the key that it names


class Unread(_Fact):
    """An authentic statement of a kind or version that this verifier does not know."""

    problem: str


Fact = Submitted | Evaluated | Whole | Disowned | Faulty | Unread


def submitted(entry: Logged[Submission]) -> Submitted:
    said = entry.statement.predicate
    return Submitted(
        entry.index,
        entry.statement.id,
        said.benchmark,
        said.form,
        said.submitter,
        said.attempt,
        said.aborted,
        said.previous,
        said.issued_at,
    )


def evaluated(entry: Logged[Evaluation], submission: Logged[Any]) -> Evaluated:
    said = entry.statement.predicate
    return Evaluated(
        entry.index,
        entry.statement.id,
        submission.index,
        submission.statement.predicate.submitter,
        said.form,
        said.outcome,
        said.results is not None,
        said.results.metrics[0].value if said.results else None,
        said.withheld is not None,
        said.standing,
        said.opened,
    )
