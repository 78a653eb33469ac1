"""Tokens, and the service's notes on open runs."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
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
