"""Work that outlives its turn. The writes that are in doubt become such work."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("decision", "asker", "payload"):
        op.add_column("writes", sa.Column(name, sa.JSON))
    for name in ("approver", "approver_role", "job", "told_in"):
        op.add_column("writes", sa.Column(name, sa.String))
    for name in ("opened_at", "expires_at", "changed_at", "due_at", "announce_at"):
        op.add_column("writes", sa.Column(name, sa.Double))
    for name in ("state", "due_at", "announce_at"):
        op.create_index(f"ix_writes_{name}", "writes", [name])
    op.execute("UPDATE writes SET opened_at = approved_at, due_at = 0 WHERE state = 'unknown'")
