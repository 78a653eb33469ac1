"""When each submitter uploaded in the last hour."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "uploads",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("submitter", sa.String, nullable=False),
        sa.Column("started", sa.BigInteger, nullable=False),
    )
