"""The read model: as much of each order as reports need, and how far the feed has been read."""

from sqlalchemy import BigInteger, Double
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"

    order_id: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(index=True)
    status: Mapped[str]
    state: Mapped[str]
    month: Mapped[str]
    cents: Mapped[int] = mapped_column(BigInteger)


class Item(Base):
    __tablename__ = "items"

    order_id: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    cents: Mapped[int] = mapped_column(BigInteger)


class Cursor(Base):
    """One row."""

    __tablename__ = "feed_cursor"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    epoch: Mapped[str]
    seq: Mapped[int] = mapped_column(BigInteger)
    as_of: Mapped[float | None] = mapped_column(Double)
    """When the end of the feed was last reached. None until this epoch has been read through."""
    currency_sign: Mapped[str] = mapped_column(server_default="$")
