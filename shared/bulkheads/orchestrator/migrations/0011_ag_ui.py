"""A run can be stopped from any replica, and a thread's id is kept for its first user."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    for column in (
        sa.Column("stopped_holder", sa.String),
        sa.Column("began_at", sa.Double, nullable=False, server_default="0"),
    ):
        op.add_column("conversations", column)
    op.create_index("ix_conversations_thread_id", "conversations", ["thread_id"])
