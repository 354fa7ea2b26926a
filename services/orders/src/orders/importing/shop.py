"""What a file holds, as rows for our tables."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bulkheads import BulkheadsError

Row = dict[str, Any]

UNNAMED_METHOD = "original_payment"


@dataclass
class Shop:
    variants: list[Row]
    customers: list[Row]
    methods: list[Row]
    orders: list[Row]
    orders_only: bool = False
    """The other records were inferred from the orders, so they never replace one that we have."""
    currencies: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def clean(text: str) -> str:
    """One line of text, of a length that keeps every order within a page of the feed."""
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    if len(text) > 255:
        raise ValueError(f"{text[:20]!r}... is longer than 255 characters")
    if re.search("[\0-\x1f\ud800-\udfff]", text):
        raise ValueError(f"{text!r} holds a character that is not text")
    return text


def batches(rows: list[Any]) -> list[list[Any]]:
    return [rows[start : start + 1000] for start in range(0, len(rows), 1000)]


def first_few(cases: list[str], separator: str = ", ") -> str:
    more = [f"and {len(cases) - 10:,} more"] if cases[10:] else []
    return separator.join(cases[:10] + more)


def broken(path: Path, *faults: str) -> BulkheadsError:
    return BulkheadsError(first_few([f"{path}, {each.rstrip('.')}." for each in faults], "\n"))
