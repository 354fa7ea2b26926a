"""Whole cents, to and from what people and programs read."""

from decimal import Decimal

_LARGEST = 10**12
# What a spreadsheet's or a program's floating point adds to an amount.
_NOISE = Decimal("0.001")


def to_cents(amount: Decimal) -> int:
    if not amount.is_finite() or not 0 <= amount < _LARGEST:
        raise ValueError(f"{amount} is not an amount between 0 and {_LARGEST:,}")
    cents = round(amount * 100)
    if abs(amount * 100 - cents) > _NOISE:
        raise ValueError(f"{amount} has a fraction of a cent. Round it to two decimals")
    return cents


def as_number(cents: int) -> Decimal:
    return Decimal(cents).scaleb(-2)


def dollars(cents: int) -> str:
    return f"${as_number(cents):,}"
