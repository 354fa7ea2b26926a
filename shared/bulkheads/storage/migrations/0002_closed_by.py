"""The operator who closed a write that was `unknown`."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("bulkheads_writes", sa.Column("closed_by", sa.String))
