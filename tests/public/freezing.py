"""Each line of frozen/*.txt is a promise, and stays.

To add new ones: FREEZE=1 pytest tests/public tests/system/command/test_json.py
"""

import os
from pathlib import Path


def check(name, lines):
    """Fail if a frozen line is not among these, and return those that are not frozen yet."""
    path, now = Path(__file__).parent / f"frozen/{name}.txt", set(lines)
    frozen = set(path.read_text().splitlines()) if path.exists() else set()
    if os.environ.get("FREEZE"):
        frozen |= now
        path.write_text("".join(f"{line}\n" for line in sorted(frozen)))
    assert frozen
    assert sorted(frozen - now) == [], "These were promised, and are gone or changed."
    return sorted(now - frozen)
