"""The shop's first tables."""

import uuid
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _imported() -> list[sa.Column[Any]]:
    return [
        sa.Column("digest", sa.String, nullable=False),
        sa.Column("changed", sa.Boolean, nullable=False),
    ]


def upgrade() -> None:
    op.create_table(
        "variants",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("product_id", sa.String, nullable=False, index=True),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("price_cents", sa.BigInteger, nullable=False),
        sa.Column("available", sa.Boolean, nullable=False),
        *_imported(),
    )
    op.create_table(
        "customers",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("email", sa.String, nullable=False),
        sa.Column("address", sa.JSON, nullable=False),
        *_imported(),
    )
    op.create_table(
        "payment_methods",
        sa.Column("user_id", sa.String, primary_key=True),
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("balance_cents", sa.BigInteger),
        *_imported(),
    )
    op.create_table(
        "orders",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("order_id", sa.String, nullable=False),
        sa.Column("user_id", sa.String, nullable=False, index=True),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("ordered_at", sa.Date),
        sa.Column("address", sa.JSON, nullable=False),
        sa.Column("items", sa.JSON, nullable=False),
        sa.Column("payments", sa.JSON, nullable=False),
        sa.Column("tracking_ids", sa.JSON, nullable=False),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False, index=True, unique=True),
        *_imported(),
    )
    feed = op.create_table(
        "feed",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("epoch", sa.String, nullable=False),
        sa.Column("head", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(feed, [{"id": 1, "epoch": uuid.uuid4().hex, "head": 0}])
