"""The claims that an approver must share, and whether a request's effect has ever changed.

A request that was put to its approver a second time may have an effect that its user never
confirmed, so it goes back to them.
"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("writes", sa.Column("same", sa.String))
    op.add_column("writes", sa.Column("has_changed", sa.Boolean))
    op.execute(
        """UPDATE writes SET state = 'changed', has_changed = TRUE, notice = 'due', told_in = NULL,
        announce_at = NULL WHERE state = 'waiting' AND raised_at > opened_at"""
    )
