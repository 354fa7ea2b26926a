"""One line of the doctor's report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    check: str
    level: Literal["ok", "note", "fault"]
    message: str
    mend: str | None = None


def fault(check: str, message: str, mend: str) -> Finding:
    return Finding(check, "fault", message, mend)
