"""The first schema: the index of statements, benchmarks and their runs, and the service's tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "statements",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("position", sa.BigInteger, nullable=False, unique=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("about", sa.String),
    )
    op.create_index("statements_by_about", "statements", ["about", "kind"])
    op.create_index("statements_by_kind", "statements", ["kind", "position"])
    op.create_table(
        "benchmarks",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("version", sa.String, nullable=False),
        sa.Column("grader_tree", sa.String),
        sa.UniqueConstraint("name", "version"),
    )
    op.create_table(
        "forms",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("benchmark", sa.String, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("salt", sa.LargeBinary, nullable=False),
        sa.Column("items_blob", sa.String, nullable=False),
        sa.Column("inputs_tree", sa.String, nullable=False),
        sa.Column("public_tree", sa.String),
        sa.UniqueConstraint("benchmark", "number"),
    )
    op.create_table(
        "submissions",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("benchmark", sa.String, nullable=False),
        sa.Column("submitter", sa.String, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("form", sa.String),
        sa.Column("issued_at", sa.String, nullable=False),
        sa.Column("aborted", sa.Boolean, nullable=False),
        sa.Column("recipe", sa.String, nullable=False),
        sa.Column("candidate", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint("benchmark", "submitter", "attempt"),
    )
    op.create_index("submissions_by_recipe", "submissions", ["benchmark", "submitter", "recipe"])
    op.create_table(
        "runs",
        sa.Column("submission", sa.String, primary_key=True),
        sa.Column("form", sa.String, primary_key=True),
        sa.Column("queued", sa.Boolean, nullable=False),
        sa.Column("evaluation", sa.String, unique=True),
        sa.Column("position", sa.BigInteger),
        sa.Column("outcome", sa.String),
        sa.Column("published", sa.Boolean, nullable=False),
        sa.Column("secret", sa.LargeBinary),
        sa.Column("findings", sa.LargeBinary),
        sa.Column("transcript_blob", sa.String),
        sa.Column("details", sa.String),
    )
    op.create_index("runs_by_form", "runs", ["form", "position"])
    op.create_table(
        "supplies",
        sa.Column("benchmark", sa.String, primary_key=True),
        sa.Column("manifest_tree", sa.String, nullable=False),
        sa.Column("public_tree", sa.String),
        sa.Column("bank_digest", sa.String),
        sa.Column("generator_tree", sa.String),
        sa.Column("generator_salt", sa.LargeBinary),
    )
    op.create_table(
        "spare_forms",
        sa.Column("benchmark", sa.String, primary_key=True),
        sa.Column("turn", sa.Integer, primary_key=True),
        sa.Column("material", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "tokens",
        sa.Column("digest", sa.String, primary_key=True),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("role", sa.String, nullable=False),
        sa.Column("created_at", sa.String, nullable=False),
        sa.Column("revoked_at", sa.String),
    )
    op.create_table(
        "assignments",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("submission", sa.String, nullable=False),
        sa.Column("form", sa.String, nullable=False),
        sa.Column("starts", sa.Integer, nullable=False),
        sa.Column("claims", sa.Integer, nullable=False),
        sa.Column("worker", sa.String),
        sa.Column("due", sa.BigInteger),
        sa.Column("answer", sa.LargeBinary),
        sa.Column("fault", sa.String),
        sa.UniqueConstraint("submission", "form"),
    )
    op.create_table(
        "uploads",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("submitter", sa.String, nullable=False),
        sa.Column("started", sa.BigInteger, nullable=False),
    )
