"""The kit's first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "bulkheads_threads",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("owner", sa.String, nullable=False),
    )
    op.create_table("bulkheads_marks", sa.Column("name", sa.String, primary_key=True))
    op.create_table(
        "bulkheads_paused",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("user_id", sa.String, nullable=False),
        sa.Column("owner", sa.String, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.Column("asked", sa.JSON, nullable=False),
        sa.Column("checkpoints", sa.LargeBinary),
    )
    op.create_table(
        "bulkheads_writes",
        sa.Column("user_id", sa.String, primary_key=True),
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("actor", sa.String),
        sa.Column("operation", sa.String),
        sa.Column("arguments", sa.JSON),
        sa.Column("effect", sa.String),
        sa.Column("approved_at", sa.Double),
        sa.Column("recorded_at", sa.Double, nullable=False),
        sa.Column("revision", sa.String, nullable=False),
        sa.Column("result", sa.JSON, nullable=False),
    )
