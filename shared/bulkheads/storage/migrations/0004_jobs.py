"""Jobs, and the second person who approved a write."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("bulkheads_writes", sa.Column("approved_by", sa.String))
    op.create_table(
        "bulkheads_jobs",
        sa.Column("ticket", sa.String, primary_key=True),
        sa.Column("user_id", sa.String, nullable=False, index=True),
        sa.Column("owner", sa.String, nullable=False),
        sa.Column("key", sa.String, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("state", sa.String, nullable=False, index=True),
        sa.Column("runs", sa.Integer, nullable=False),
        sa.Column("beat_at", sa.Double, nullable=False),
        sa.Column("ends_at", sa.Double, nullable=False),
        sa.Column("given", sa.JSON, nullable=False),
        sa.Column("result", sa.JSON, nullable=False),
    )
