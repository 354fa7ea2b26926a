"""The structure of an article in Markdown: its title, headings and paragraphs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, pairwise

import yaml
from markdown_it import MarkdownIt

_HEADING_CHARS = 160
_FRONT_MATTER = re.compile(r"\A\s*(---|\+\+\+)\n(|(?:#.*\n\n*)*[\w-]+ *[:=](?s:.*?)\n)\1\n")
_TITLE = re.compile(r"^title *[:=] *(.*(?:\n +.*)*)", re.MULTILINE | re.IGNORECASE)
_PARSER = MarkdownIt(options_update={"html": False})


@dataclass(frozen=True)
class Heading:
    level: int
    text: str
    start: int
    end: int
    """The first of its lines, and the line after its last."""


def headings(markdown: str) -> Iterator[Heading]:
    for token, inline in pairwise(_PARSER.parse(markdown)):
        if token.type == "heading_open" and token.map:
            text = "".join(" " if "break" in t.type else t.content for t in inline.children or ())
            if len(text) <= _HEADING_CHARS:  # or else it is a paragraph above a ruled line
                yield Heading(int(token.tag[1]), text.strip(), *token.map)


def paragraphs(markdown: str) -> list[str]:
    """The text between empty lines. An empty line in a block of code divides nothing."""
    blocks = [each.map for each in _PARSER.parse(markdown) if each.tag == "code" and each.map]
    code = {n for block in blocks for n in range(*block)}
    lines = enumerate(line.rstrip() for line in markdown.split("\n"))
    runs = groupby(lines, lambda line: line[0] in code or line[1] != "")
    return ["\n".join(line for _, line in run) for is_text, run in runs if is_text]


def front_matter(markdown: str) -> tuple[str | None, str]:
    """The title that it gives, or None if there is no front matter, and the text below it."""
    if not (block := _FRONT_MATTER.match(markdown)):
        return None, markdown
    title = found[1] if (found := _TITLE.search(block[2])) else ""
    # Only this value is parsed, since people write front matter that is not valid YAML.
    with suppress(yaml.YAMLError):
        title = value if isinstance(value := yaml.load(title, yaml.BaseLoader), str) else title
    return " ".join(title.split()), markdown[block.end() :]


def titled(title: str | None, markdown: str) -> str:
    """The text under the title, which becomes its only heading of the first level."""
    found = list(headings(markdown))
    tops = [each.text.casefold() for each in found if each.level == 1]
    if not title or not markdown.strip() or tops == [title.casefold()]:
        return markdown
    lines = markdown.split("\n")
    for each in reversed(found) if tops else ():
        lines[each.start : each.end] = [f"{'#' * min(each.level + 1, 6)} {each.text}"]
    return "\n".join([f"# {title}", "", *lines])
