"""Writes, the ledger and rollouts."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "writes",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("user_id", sa.String, nullable=False, index=True),
        sa.Column("thread_id", sa.String, nullable=False),
        sa.Column("turn_id", sa.String, nullable=False),
        sa.Column("task_key", sa.String, nullable=False),
        sa.Column("expert", sa.String, nullable=False),
        sa.Column("proposal", sa.JSON, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("sends", sa.Integer, nullable=False),
        sa.Column("raised_at", sa.Double),
        sa.Column("approved_at", sa.Double),
        sa.Column("result", sa.JSON),
    )
    op.create_table(
        "ledger",
        sa.Column("trace_id", sa.String, primary_key=True),
        sa.Column("user_id", sa.String, nullable=False),
        sa.Column("thread_id", sa.String, nullable=False, index=True),
        sa.Column("started_at", sa.Double, nullable=False, index=True),
        sa.Column("width", sa.Integer, nullable=False),
        sa.Column("trace", sa.JSON, nullable=False),
        sa.Column("cost", sa.JSON, nullable=False),
    )
    op.create_table(
        "rollouts",
        sa.Column("expert", sa.String, primary_key=True),
        sa.Column("record", sa.JSON, nullable=False),
    )
    op.create_table(
        "rollout_users",
        sa.Column("rollout_id", sa.String, primary_key=True),
        sa.Column("user_id", sa.String, primary_key=True),
        sa.Column("number", sa.Integer, nullable=False),
        sa.UniqueConstraint("rollout_id", "number"),
    )
