"""Whole cents, to and from what people and programs read."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import accumulate, pairwise

SIGNS = {
    **dict.fromkeys(("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"), "$"),
    **dict.fromkeys(("SEK", "NOK", "DKK"), "kr"),
    **dict.fromkeys(("JPY", "CNY"), "¥"),
    **{"EUR": "€", "GBP": "£", "INR": "₹", "BRL": "R$", "PLN": "zł", "CHF": "CHF"},
}
"""A currency that is not here is written with its code."""

_ALIASES = {"US$": "USD", "C$": "CAD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD", "元": "CNY"}
_ALIASES |= {"RMB": "CNY", "EURO": "EUR", "Kč": "CZK", "₩": "KRW", "₪": "ILS", "₫": "VND"}
_ALIASES |= {"฿": "THB", "₱": "PHP", "₴": "UAH", "₺": "TRY", "₽": "RUB"}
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


def apportion(cents: int, weights: Sequence[int]) -> list[int]:
    """Parts in proportion to the weights, which add up to the amount unless every weight is 0."""
    whole = sum(weights) or 1
    marks = (cents * weight // whole for weight in accumulate(weights, initial=0))
    return [end - start for start, end in pairwise(marks)]


def as_number(cents: int) -> Decimal:
    return Decimal(cents).scaleb(-2)


def amount(cents: int, currency: str | None) -> str:
    return f"{sign(currency)}{as_number(cents):,}"


def sign(currency: str | None) -> str:
    """What stands before an amount. A shop that has named no currency is in dollars."""
    text = SIGNS.get(currency or "$", currency or "$")
    return f"{text} " if text.isalpha() else text


def currencies(names: set[str]) -> list[str]:
    """The different currencies among these codes and signs. EUR and € are one."""
    names = {_ALIASES.get(name, name) for name in names}
    return sorted(names - {SIGNS[name] for name in names if SIGNS.get(name, name) != name})
