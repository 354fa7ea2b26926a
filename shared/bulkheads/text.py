"""Files as people save them, turned into text."""

import re
from contextlib import suppress
from pathlib import Path

from charset_normalizer import from_bytes

from bulkheads.errors import BulkheadsError

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "cp1252"]
# In GBK: a common character that is not inside a Latin word, or any that touches none.
# The accents of "Größe" and "ação" are neither.
_CHINESE = re.compile(
    rb"(?<![A-Za-z])[\xa1-\xd7][\xa1-\xfe]|[\xa1-\xd7][\xa1-\xfe](?![A-Za-z])"
    rb"|(?<![A-Za-z])[\xa1-\xfe]{2}(?![A-Za-z])"
)


def read_text(path: Path) -> str:
    """A file's text with plain newlines, whatever its encoding and line ends."""
    try:
        text = _decode(path.read_bytes())
    except OSError as error:
        raise BulkheadsError(f"Cannot read {path}: {error.strerror}.") from None
    if text is None:
        raise BulkheadsError(f"{path} is not text in an encoding we know. Save it as UTF-8.")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _decode(raw: bytes) -> str | None:
    if b"\0" not in raw:  # else it is UTF-16 or UTF-32, even if it is valid as UTF-8
        with suppress(UnicodeDecodeError):
            return raw.decode()
        # The library takes a few Chinese words in a mostly ASCII file for Western accents.
        with suppress(UnicodeDecodeError):
            if _CHINESE.search(raw):
                text = raw.decode("gb18030")
                return None if re.search("[\ue000-\uf8ff]", text) else text  # as Big5 decodes
    guess = from_bytes(raw, cp_isolation=_ENCODINGS).best()
    return None if guess is None else str(guess)
