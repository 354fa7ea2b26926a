"""Splitting an article by heading."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from knowledge_base.outline import Heading, headings, paragraphs

_PASSAGE_CHARS = 1_500
_PARAGRAPH_CHARS = 500
_SENTENCE_END = re.compile(r"(?<=[.!?]\s)|(?<=[。！？])")


@dataclass(frozen=True)
class Passage:
    source: str
    path: tuple[str, ...]
    """The article's title, then each heading down to the passage's own."""
    paragraphs: tuple[str, ...]

    @property
    def heading(self) -> str:
        return self.path[-1]

    @property
    def place(self) -> str:
        return " > ".join(self.path)

    @property
    def text(self) -> str:
        return "\n\n".join(self.paragraphs)


def split(source: str, markdown: str) -> list[Passage]:
    """A passage for each section, or several for a long one."""
    file = PurePosixPath(source)
    is_index = file.stem.lower() in ("index", "_index", "readme")
    return [
        Passage(source, path, tuple(group))
        for path, body in _sections(markdown, (is_index and file.parent.name) or file.stem)
        for group in _pack(_paragraphs(body), _PASSAGE_CHARS)
    ]


def _sections(markdown: str, untitled: str) -> Iterator[tuple[tuple[str, ...], str]]:
    lines, found = markdown.split("\n"), list(headings(markdown))
    title = _title(found, lines)
    path, start = {0: title.text if title else untitled}, 0
    for heading in found:
        yield tuple(path.values()), "\n".join(lines[start : heading.start])
        path = {level: text for level, text in path.items() if level < heading.level}
        if heading.text and heading != title:
            path[heading.level] = heading.text
        start = heading.end
    yield tuple(path.values()), "\n".join(lines[start:])


def _title(found: list[Heading], lines: list[str]) -> Heading | None:
    """The first of the highest headings, if it is the only one or the next follows at once."""
    level = min((each.level for each in found), default=1)
    tops = [each for each in found if each.level == level and each.text]
    if not tops or (level > 1 and tops[0].start) or tops[0].text == "Page 1":  # of a PDF
        return None
    return None if tops[1:] and any(lines[tops[0].end : tops[1].start]) else tops[0]


def _paragraphs(body: str) -> Iterator[str]:
    """Each short enough to be embedded whole, and quoted."""
    for paragraph in paragraphs(body):
        sentences = (
            piece
            for sentence in _SENTENCE_END.split(paragraph)
            for piece in textwrap.wrap(
                sentence, _PARAGRAPH_CHARS, replace_whitespace=False, drop_whitespace=False
            )
        )
        for group in _pack(sentences, _PARAGRAPH_CHARS):
            if text := "".join(group).rstrip().lstrip("\n"):
                yield text


def _pack(pieces: Iterable[str], limit: int) -> Iterator[list[str]]:
    group: list[str] = []
    for piece in pieces:
        if group and sum(map(len, group)) + len(piece) > limit:
            yield group
            group = []
        group.append(piece)
    if group:
        yield group
