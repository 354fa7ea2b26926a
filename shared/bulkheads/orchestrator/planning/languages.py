"""Whether two names or tags mean one language, such as "English (UK)", "en" and "en-US"."""

import locale
import re

_NAMES = {"chinese": "zh", "hindi": "hi", "indonesian": "id", "ukrainian": "uk", "vietnamese": "vi"}
"""Those that `locale` lacks."""
_TRADITIONAL = {"traditional", "hant", "tw", "hk"}


def are_same(one: str, other: str) -> bool:
    return _key(one) == _key(other)


def _key(language: str) -> tuple[str, bool]:
    """Its code if we know that, and whether it is in traditional Chinese characters."""
    words = re.findall(r"[^\W_]+", language.casefold()) or [language]
    named = re.findall(r"[^\W_]{4,}", re.split("[(,]", language.casefold())[0])
    codes = map(_code, reversed(named))  # as in "Latin American Spanish"
    code = next(filter(None, codes), words[0])
    return code, code == "zh" and bool(_TRADITIONAL & set(words))


def _code(name: str) -> str | None:
    code, has_region, _ = locale.normalize(name).partition("_")
    return _NAMES.get(name) or (code if has_region else None)
