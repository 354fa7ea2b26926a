"""The sign of the shop's currency, as the feed last gave it."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    sign = sa.Column("currency_sign", sa.String, nullable=False, server_default="$")
    op.add_column("feed_cursor", sign)
