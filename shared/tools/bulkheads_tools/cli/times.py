"""Times and lengths of time, as people type them."""

import re
import time
from contextlib import suppress
from datetime import date, datetime, timedelta
from datetime import time as clock

from bulkheads.errors import BulkheadsError

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3_600, "d": 86_400}
_LENGTH = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([smhd]?)")


def seconds(text: str) -> float:
    if (found := _LENGTH.fullmatch(text.strip().lower())) is None:
        raise BulkheadsError(f"{text!r} is no length of time. Write 90s, 10m, 2h or 1d.")
    return float(found[1]) * _UNITS[found[2]]


def moment(text: str) -> float:
    """So long ago, a time of today, or a date. Without an offset, it is in this machine's zone."""
    text = text.strip()
    if (found := _LENGTH.fullmatch(text.lower())) and found[2]:
        return time.time() - seconds(text)
    try:
        if re.match(r"\d\d?(:|$)", text):
            hour = clock.fromisoformat(re.sub(r"^\d\b", r"0\g<0>", text))
            return datetime.combine(date.today(), hour).timestamp()
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        how = "Write 2h for two hours ago, 14:30, or 2030-03-04 14:30."
        raise BulkheadsError(f"{text!r} is no time. {how}") from None


def end(text: str) -> float:
    """The first moment after a time. So `14:30` takes in its whole minute, and a date its day."""
    at, text = moment(text), text.strip()
    if (found := _LENGTH.fullmatch(text.lower())) and found[2]:
        return at
    with suppress(ValueError, OverflowError):
        return datetime.combine(date.fromisoformat(text) + timedelta(days=1), clock()).timestamp()
    return at + (1 if re.search(r"\d:\d\d:\d\d", text) else 60)


def shown(at: float) -> str:
    return f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M:%S}"
