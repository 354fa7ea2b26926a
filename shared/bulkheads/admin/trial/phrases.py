"""Whether a text holds a figure or a phrase, however it is written."""

import re
import unicodedata
from typing import Annotated

from pydantic import AfterValidator

_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts with no spaces between words
_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_WORD = re.compile(rf"{_NUMBER}|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")


def mentions(text: str, phrase: str) -> bool:
    """Whole words and numbers are compared, so "$1,093.30" holds "1093.3" and not "93"."""
    return f" {_plain(phrase)} " in f" {_plain(text)} "


def check_phrase(phrase: str) -> str:
    if not _plain(phrase):
        raise ValueError("it needs a word or a number")
    return phrase


Phrase = Annotated[str, AfterValidator(check_phrase)]


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFC", text).casefold()
    words = (word.replace(",", "") for word in _WORD.findall(text))
    return " ".join(word.rstrip("0").rstrip(".") if "." in word else word for word in words)
