"""The items of the LangGraph store that an expert's tools and wrapped graph are given."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    in_byte_order = sa.String().with_variant(sa.String(collation="C"), "postgresql")
    op.create_table(
        "bulkheads_items",
        sa.Column("namespace", in_byte_order, primary_key=True),
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("value", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
    )
