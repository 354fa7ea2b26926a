"""The shop's data. Money is whole cents."""

from datetime import date
from typing import Literal, NotRequired, TypedDict

from sqlalchemy import JSON, BigInteger, select
from sqlalchemy.orm import DeclarativeBase, Mapped, column_property, mapped_column

Status = Literal[
    "pending",
    "pending (item modified)",
    "processed",
    "delivered",
    "cancelled",
    "return requested",
    "exchange requested",
]


class Item(TypedDict):
    """One unit in an order, as it was when it was bought."""

    item_id: str
    product_id: str
    name: str
    options: dict[str, str]
    price_cents: int
    paid_cents: NotRequired[int]
    """What the unit cost after discounts, where that is less than its price."""


class Payment(TypedDict):
    """Money that moved. A refund is negative."""

    method_id: str
    cents: int


class Tally(TypedDict):
    """How much of one gift card's money an order holds, as far as the card's balance knows."""

    entries: int
    """How many of the order's payments this covers. Operations made the later ones."""
    counted: int
    least: int
    most: int
    """The range that `counted` has had. Only a file's own balance takes it beyond that."""


class Request(TypedDict, total=False):
    """What the customer asked for when they cancelled, returned, exchanged or complained."""

    cancel_reason: str
    return_items: list[str]
    return_payment_method_id: str
    exchange_items: list[str]
    exchange_new_items: list[str]
    exchange_payment_method_id: str
    exchange_cents: int
    refunds_due: list[Payment]
    goodwill_reason: str


class Base(DeclarativeBase):
    pass


class Currency(Base):
    """The one row that names the currency of all amounts, by its code or sign. Imports set it."""

    __tablename__ = "currency"
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    name: Mapped[str]


def _shop_currency() -> Mapped[str | None]:
    return column_property(select(Currency.name).scalar_subquery(), expire_on_flush=False)


class Imported(Base):
    __abstract__ = True
    digest: Mapped[str]
    """Of the record as it was last imported, so that importing it again writes nothing."""
    changed: Mapped[bool] = mapped_column(default=False)
    """An operation has changed it since, so an import leaves it alone."""


class Variant(Imported):
    """What can be bought. A product is the variants that share a `product_id`."""

    __tablename__ = "variants"
    id: Mapped[str] = mapped_column(primary_key=True)
    product_id: Mapped[str] = mapped_column(index=True)
    name: Mapped[str]
    options: Mapped[dict[str, str]] = mapped_column(JSON)
    price_cents: Mapped[int] = mapped_column(BigInteger)
    available: Mapped[bool]
    currency = _shop_currency()


class Customer(Imported):
    __tablename__ = "customers"
    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    email: Mapped[str]
    address: Mapped[dict[str, str]] = mapped_column(JSON)


class PaymentMethod(Imported):
    __tablename__ = "payment_methods"
    user_id: Mapped[str] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)
    details: Mapped[dict[str, str]] = mapped_column(JSON)
    balance_cents: Mapped[int | None] = mapped_column(BigInteger)
    """Only a gift card has one."""
    currency = _shop_currency()


class Order(Imported):
    __tablename__ = "orders"
    key: Mapped[str] = mapped_column(primary_key=True)
    order_id: Mapped[str]
    user_id: Mapped[str] = mapped_column(index=True)
    status: Mapped[str]
    ordered_at: Mapped[date | None]
    address: Mapped[dict[str, str]] = mapped_column(JSON)
    items: Mapped[list[Item]] = mapped_column(JSON)
    payments: Mapped[list[Payment]] = mapped_column(JSON)
    tracking_ids: Mapped[list[str]] = mapped_column(JSON)
    request: Mapped[Request] = mapped_column(JSON)
    seq: Mapped[int] = mapped_column(BigInteger, index=True, unique=True)
    """The place of its latest change in the feed."""
    tallies: Mapped[dict[str, Tally] | None] = mapped_column(JSON)
    """By gift card. Only imports read and write them."""
    currency = _shop_currency()


class Feed(Base):
    """The one row that numbers the feed."""

    __tablename__ = "feed"
    id: Mapped[int] = mapped_column(primary_key=True)
    epoch: Mapped[str]
    head: Mapped[int] = mapped_column(BigInteger)


def order_key(order_id: str) -> str:
    """An order id, however it was typed: with or without its '#', in any case."""
    return order_id.strip().lstrip("#").strip().upper()
