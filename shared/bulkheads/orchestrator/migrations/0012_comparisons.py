"""What a rollout has compared, the words that changed, and each revision's users."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "rollout_comparisons",
        *(sa.Column(name, sa.String, primary_key=True) for name in ("rollout_id", "operation")),
    )
    key = ("rollout_id", "kind", "change", "context")
    op.create_table(
        "rollout_rewordings",
        *(sa.Column(name, sa.String, primary_key=True) for name in key),
        sa.Column("users", sa.JSON, nullable=False),
        sa.Column("words", sa.JSON),
    )
    for name in ("counted_on_stable", "counted_on_candidate"):
        op.add_column("rollout_users", sa.Column(name, sa.String))
