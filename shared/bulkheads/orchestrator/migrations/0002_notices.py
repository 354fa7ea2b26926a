"""What a user has been told of a write whose outcome was unknown."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("writes", sa.Column("notice", sa.String))
