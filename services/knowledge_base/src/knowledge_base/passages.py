"""Splitting an article by heading."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

from markdown_it import MarkdownIt

_PASSAGE_CHARS = 1_500
_PARAGRAPH_CHARS = 500
_HEADING_CHARS = 160
_SENTENCE_END = re.compile(r"(?<=[.!?]\s)|(?<=[。！？])")


@dataclass(frozen=True)
class Passage:
    source: str
    heading: str
    paragraphs: tuple[str, ...]

    @property
    def text(self) -> str:
        return "\n\n".join(self.paragraphs)


def split(source: str, markdown: str) -> list[Passage]:
    """A passage for each section, or several for a long one."""
    return [
        Passage(source, heading, tuple(group))
        for heading, body in _sections(markdown, untitled=PurePosixPath(source).stem)
        for group in _pack(_paragraphs(body), _PASSAGE_CHARS)
    ]


def _sections(markdown: str, untitled: str) -> Iterator[tuple[str, str]]:
    lines, tokens = markdown.split("\n"), MarkdownIt().parse(markdown)
    heading, start = untitled, 0
    for token, inline in pairwise(tokens):
        if token.type == "heading_open" and token.map:
            yield heading, "\n".join(lines[start : token.map[0]])
            title = "".join(part.content for part in inline.children or ())
            if len(title) > _HEADING_CHARS:  # a paragraph above a ruled line
                start = token.map[0]
            else:
                heading, start = title.strip() or untitled, token.map[1]
    yield heading, "\n".join(lines[start:])


def _paragraphs(body: str) -> Iterator[str]:
    """Each short enough to be embedded whole, and quoted."""
    for paragraph in re.split(r"\n{2,}", body):
        sentences = (
            piece
            for sentence in _SENTENCE_END.split(paragraph)
            for piece in textwrap.wrap(
                sentence, _PARAGRAPH_CHARS, replace_whitespace=False, drop_whitespace=False
            )
        )
        for group in _pack(sentences, _PARAGRAPH_CHARS):
            if text := "".join(group).strip():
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
