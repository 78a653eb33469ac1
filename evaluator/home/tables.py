"""The evaluator's tables: an index of the log, and the secrets that its statements commit to.

Columns named `..._blob` and `..._tree` are keys into the home's store. A `position` is an index in the log.
"""

from sqlalchemy import BigInteger, Index, MetaData, UniqueConstraint
from sqlmodel import Field, SQLModel

from attest.predicates.submission import Submission

METADATA = MetaData()


class Table(SQLModel):
    metadata = METADATA


class StatementRow(Table, table=True):
    __tablename__ = "statements"
    __table_args__ = (
        Index("statements_by_about", "about", "kind"),
        Index("statements_by_kind", "kind", "position"),
    )

    id: str = Field(primary_key=True)
    position: int = Field(sa_type=BigInteger, unique=True)
    kind: str
    about: str | None = None  # for evidence, the statement meant


class BenchmarkRow(Table, table=True):
    __tablename__ = "benchmarks"
    __table_args__ = (UniqueConstraint("name", "version"),)

    id: str = Field(primary_key=True)
    name: str
    version: str
    grader_tree: str | None = None  # a custom grader's folder


class FormRow(Table, table=True):
    __tablename__ = "forms"
    __table_args__ = (UniqueConstraint("benchmark", "number"),)

    id: str = Field(primary_key=True)
    benchmark: str
    number: int
    salt: bytes
    items_blob: str
    inputs_tree: str
    public_tree: str | None


class SubmissionRow(Table, table=True):
    __tablename__ = "submissions"
    __table_args__ = (
        UniqueConstraint("benchmark", "submitter", "attempt"),
        Index("submissions_by_recipe", "benchmark", "submitter", "recipe"),
    )

    id: str = Field(primary_key=True)
    benchmark: str
    submitter: str
    attempt: int
    form: str | None  # its own form; null until one is logged
    issued_at: str
    aborted: bool = False  # on its own form, so that it costs no attempt
    recipe: str  # equal for two submissions that would run alike
    candidate: bytes  # as JSON

    @classmethod
    def of(cls, statement_id: str, said: Submission, recipe: str, candidate: bytes) -> "SubmissionRow":
        return cls(
            id=statement_id,
            benchmark=said.benchmark,
            submitter=said.submitter,
            attempt=said.attempt,
            form=said.form,
            issued_at=said.issued_at,
            recipe=recipe,
            candidate=candidate,
        )


class RunRow(Table, table=True):
    """A submission's turn on a form. It is open until `evaluation` is set, which happens once."""

    __tablename__ = "runs"
    __table_args__ = (Index("runs_by_form", "form", "position"),)

    submission: str = Field(primary_key=True)
    form: str = Field(primary_key=True)
    queued: bool  # if its process dies, it waits for another instead of being aborted
    evaluation: str | None = Field(default=None, unique=True)
    position: int | None = Field(default=None, sa_type=BigInteger)
    outcome: str | None = None
    published: bool = False  # the evaluation itself shows a score: exact results, or a ladder's step
    secret: bytes | None = None
    findings: bytes | None = None  # as canonical JSON, whether or not they are public
    transcript_blob: str | None = None
    details: str | None = None  # why it failed, for the operator alone
