"""Markdown, text, HTML and PDF files, all read as Markdown."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bulkheads import BulkheadsError, read_text

_FRONT_MATTER = re.compile(r"\A---\n[\w-]+:.*?\n---\n", re.DOTALL)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\ufeff\ud800-\udfff]")


def read_markdown(path: Path, encoding: str | None = None) -> str:
    """The file's content, or `BulkheadsError` naming the file and what is wrong with it."""
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise BulkheadsError(f"{path} is not an article. Save it as {', '.join(READERS)}.")
    text = _CONTROLS.sub(" ", reader(path, encoding)).replace("\xa0", " ")
    text = "\n".join(line.rstrip() for line in text.split("\n")).strip() + "\n"
    return unicodedata.normalize("NFC", _FRONT_MATTER.sub("", text)).strip()


def _text(path: Path, encoding: str | None) -> str:
    text = read_text(path, encoding)
    if "\0" in text:
        raise BulkheadsError(f"{path} is not text. Save it as UTF-8.")
    return text


def _html(path: Path, encoding: str | None) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(_text(path, encoding), "html.parser")
    title = page.title.get_text(" ", strip=True) if page.title and not page.h1 else ""
    for furniture in page.select("title, script, style, template, noscript, nav, body > footer"):
        furniture.extract()
    converter = MarkdownConverter(
        heading_style="atx", strip=["img"], escape_underscores=False, escape_asterisks=False
    )
    body: str = converter.convert_soup(page)
    return f"# {title}\n\n{body}" if title else body


def _pdf(path: Path, encoding: str | None) -> str:
    """A PDF states its own encodings, so the one given is not used."""
    from pypdf import PdfReader

    try:
        reader = PdfReader(path)
        pages = [page.extract_text() for page in reader.pages]
        bookmarks = defaultdict(list)
        for mark in _flat(reader.outline):
            bookmarks[reader.get_destination_page_number(mark)].append(mark.title.strip())
    except Exception as error:  # a damaged file can raise almost anything
        raise BulkheadsError(
            f"{path} cannot be read as a PDF ({error}). Save it again, with no password."
        ) from None
    if not any(page.strip() for page in pages):
        raise BulkheadsError(f"{path} holds no text. If it is a scan, run OCR on it first.")

    # A PDF marks no headings. Its bookmarks name them; failing that, a page is a section.
    lines = []
    for number, page in enumerate(pages):
        if not bookmarks:
            lines.append(f"\n# Page {number + 1}\n")
        for line in map(str.strip, page.splitlines()):
            heading = line in bookmarks.get(number, ())
            lines.append(f"\n# {line}\n" if heading else re.sub(r"^(?=# |[-=]+$)", r"\\", line))
    return "\n".join(lines)


def _flat(outline: list[Any]) -> Iterator[Any]:
    for each in outline:
        yield from _flat(each) if isinstance(each, list) else [each]


READERS: dict[str, Callable[[Path, str | None], str]] = {
    ".md": _text,
    ".markdown": _text,
    ".txt": _text,
    ".html": _html,
    ".htm": _html,
    ".pdf": _pdf,
}
