"""What a benchmark's later forms are made from."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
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
