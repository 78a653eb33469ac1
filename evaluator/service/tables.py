"""The service's tables. Nothing in them is public."""

from sqlalchemy import BigInteger, UniqueConstraint
from sqlmodel import Field

from evaluator.home.tables import Table


class TokenRow(Table, table=True):
    __tablename__ = "tokens"

    digest: str = Field(primary_key=True)  # SHA-256. A token has 256 random bits, so that is slow enough
    name: str
    role: str
    created_at: str
    revoked_at: str | None = None


class UploadRow(Table, table=True):
    """One that began in the last hour, whatever came of it."""

    __tablename__ = "uploads"

    id: str = Field(primary_key=True)
    submitter: str
    started: int = Field(sa_type=BigInteger)  # Unix time


class AssignmentRow(Table, table=True):
    """How far the service has got with an open run. It goes once the run has its evaluation."""

    __tablename__ = "assignments"
    __table_args__ = (UniqueConstraint("submission", "form"),)

    id: str = Field(primary_key=True)  # new for each worker's try, so that a late answer finds nothing
    submission: str
    form: str
    starts: int = 0  # how often a server began to run or grade it
    claims: int = 0  # how often a worker took it
    worker: str | None = None  # who has it now
    due: int | None = Field(default=None, sa_type=BigInteger)  # Unix time by which they must answer
    answer: bytes | None = None  # a checked Execution, as JSON
    fault: str | None = None  # why the last try came to nothing, for the operator
