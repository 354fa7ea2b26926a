"""Why each turn was refused or failed, and counts of the requests that never became turns."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("ledger", sa.Column("causes", sa.JSON))
    op.create_table(
        "turned_away",
        sa.Column("minute", sa.Double, primary_key=True),
        *(sa.Column(name, sa.String, primary_key=True) for name in ("user_id", "code")),
        sa.Column("requests", sa.Integer, nullable=False),
    )
