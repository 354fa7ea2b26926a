"""Files as people save them, turned into text."""

import re
from contextlib import suppress
from pathlib import Path

from charset_normalizer import from_bytes

from bulkheads.errors import BulkheadsError

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]
# Two high bytes that are not inside a Latin word, as those of "Größe" are.
_CHINESE = re.compile(rb"(?<![A-Za-z])[\x81-\xfe]{2}|[\x81-\xfe]{2}(?![A-Za-z])")


def read_text(path: Path) -> str:
    """A file's text with plain newlines, whatever its encoding and line ends."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise BulkheadsError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        # Valid UTF-8 is UTF-8, unless its NUL bytes show it to be UTF-16.
        text = raw.decode("utf-8-sig") if b"\0" not in raw else None
    except UnicodeDecodeError:
        text = None
    if text is None and b"\0" not in raw and _CHINESE.search(raw):
        # The library takes a few Chinese words in a mostly ASCII file for Western accents.
        with suppress(UnicodeDecodeError):
            text = raw.decode("gb18030").removeprefix("\ufeff")
    if text is None:
        guess = from_bytes(raw, cp_isolation=_ENCODINGS).best()
        if guess is None:
            raise BulkheadsError(f"{path} is not text in an encoding we know. Save it as UTF-8.")
        text = str(guess)
    return text.replace("\r\n", "\n").replace("\r", "\n")
