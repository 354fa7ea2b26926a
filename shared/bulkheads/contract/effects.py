"""Calls and values that have no words of their own, laid out for a person to read."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

_WORD_BREAK = re.compile(r"[_.\-\s]+|(?<=[a-z0-9])(?=[A-Z])")


def labelled(name: str, arguments: Mapping[str, Any]) -> str:
    """A call as its name, and a line for every argument."""
    return "\n".join([_label(name), *_lines(dict(arguments), 0)]) if arguments else _label(name)


def headline(text: str) -> str:
    """A laid-out call on one line, to name it again: its first line, and its plain arguments."""
    first, *lines = text.partition("\n\n")[0].split("\n")
    plain = ", ".join(line[2:] for line in lines if re.fullmatch(r"- .+: .+", line))
    return f"{first} ({textwrap.shorten(plain, 120, placeholder=' …')})" if plain else first


def in_lines(value: Any) -> str:
    """A JSON value as text. An object or a list of objects becomes a Markdown list."""
    if isinstance(value, str):
        return value
    return _plain(value) if _fits_a_line(value) else "\n".join(_lines(value, 0))


def _lines(value: dict[str, Any] | list[Any], depth: int) -> Iterator[str]:
    if isinstance(value, dict):
        items = [(_label(str(key)), each) for key, each in value.items()]
    else:
        items = [(f"No. {number}", each) for number, each in enumerate(value, 1)]
    for label, each in items:
        start = f"{'  ' * depth}- {label}:"
        if _fits_a_line(each):
            yield f"{start} {_plain(each)}"
        else:
            yield start
            yield from _lines(each, depth + 1)


def _fits_a_line(value: Any) -> bool:
    if isinstance(value, list):  # a comma within an item would read as two items
        return not any(isinstance(each, dict | list) or "," in str(each) for each in value)
    return not (isinstance(value, dict) and value)


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or value in ([], {}):
        return "none"
    if isinstance(value, list):
        return ", ".join(map(_plain, value))
    return _on_one_line(str(value))


def _on_one_line(text: str) -> str:
    """Text with a line break or a hidden character is quoted, so it cannot pose as another line."""
    if text and text.isprintable():
        return text
    escaped = (c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
    return f'"{"".join(escaped)}"'


def _label(name: str) -> str:
    first, *rest = _WORD_BREAK.sub(" ", name).split() or [name]
    rest = [word if word.isupper() else word.lower() for word in rest]
    return _on_one_line(" ".join([first[:1].upper() + first[1:], *rest]))
