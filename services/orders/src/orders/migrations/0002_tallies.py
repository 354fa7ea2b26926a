"""What each order's payments have done to gift cards. It is null until an import fills it."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("orders", sa.Column("tallies", sa.JSON))
