"""When a thread began, which tells it from a deleted one that had the same id."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("bulkheads_threads", sa.Column("began_at", sa.Double))
