"""The last checkpoint cosigned for each log."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "witness_checkpoints",
        sa.Column("origin_hash", sa.Text, primary_key=True),
        sa.Column("note", sa.Text, nullable=False),
    )
