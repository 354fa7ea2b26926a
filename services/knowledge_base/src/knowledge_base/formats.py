"""Markdown, text, HTML, Word and PDF files, all read as Markdown."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bulkheads import BulkheadsError, read_text
from knowledge_base.markup import without_markup
from knowledge_base.outline import front_matter, titled

SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".html", ".htm", ".docx", ".pdf")

_FURNITURE = "title, script, style, template, noscript, nav, body > footer"
_LIKE_A_HEADING = re.compile(r"^(?=#+ |[-=]+$)")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\xa0\ufeff\ud800-\udfff]")


def read_markdown(path: Path, encoding: str | None = None) -> str:
    """The file's content, or `BulkheadsError` naming the file and what is wrong with it."""
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise BulkheadsError(f"{path} is not an article. Save it as {', '.join(SUFFIXES)}.")
    if suffix in (".docx", ".pdf"):
        markdown = _document(path, is_pdf=suffix == ".pdf")
    elif "\0" in (text := read_text(path, encoding)):
        raise BulkheadsError(f"{path} is not text. Save it as UTF-8.")
    elif suffix in (".html", ".htm"):
        markdown = _html(text, prefer_h1=True)
    else:
        title, body = front_matter(_tidy(text))
        if suffix != ".txt":
            body = without_markup(body, mdx=suffix == ".mdx", liquid=title is not None)
        markdown = titled(title, body.strip("\n"))
    return unicodedata.normalize("NFC", _tidy(markdown)).strip("\n")


def _tidy(text: str) -> str:
    return "".join(f"{line.rstrip()}\n" for line in _CONTROLS.sub(" ", text).split("\n"))


def _document(path: Path, *, is_pdf: bool) -> str:
    try:
        markdown = _pdf(path) if is_pdf else _docx(path)
    except Exception as error:  # a damaged file can raise almost anything
        kind = "a PDF" if is_pdf else "a Word document"
        raise BulkheadsError(
            f"{path} cannot be read as {kind} ({error}). Save it again, with no password."
        ) from None
    if is_pdf and not markdown:
        raise BulkheadsError(f"{path} holds no text. If it is a scan, run OCR on it first.")
    return markdown


def _html(html: str, *, prefer_h1: bool) -> str:
    """A web page's `title` names its site too, so its one `h1` is the better title."""
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(html, "html.parser")
    title = " ".join(page.title.get_text().split()) if page.title else ""
    permalinks = [a for a in page.select("a[href^='#']") if not re.search(r"\w", a.get_text())]
    for furniture in page.select(_FURNITURE) + permalinks:
        furniture.extract()
    for paragraph in page("p"):
        if _LIKE_A_HEADING.match(paragraph.get_text().strip()):
            paragraph.insert(0, "\\")
    body: str = MarkdownConverter(
        heading_style="atx",
        strip=["img"],
        table_infer_header=True,
        escape_underscores=False,
        escape_asterisks=False,
    ).convert_soup(page)
    return body if prefer_h1 and len(page("h1")) == 1 else titled(title, body)


def _docx(path: Path) -> str:
    import mammoth  # type: ignore[import-untyped]

    style = "p[style-name='Title'] => title:fresh"
    with path.open("rb") as file:
        html = mammoth.convert_to_html(file, style_map=style, convert_image=lambda _: []).value
    return _html(html, prefer_h1=False)


def _pdf(path: Path) -> str:
    """A PDF marks no headings. Its bookmarks name them; failing that, a page is a section."""
    from pypdf import PdfReader

    pdf = PdfReader(path)
    pages = [page.extract_text() for page in pdf.pages]
    if not any(page.strip() for page in pages):
        return ""
    marks = {(pdf.get_destination_page_number(m), m.title.strip()) for m in _flat(pdf.outline)}
    lines = []
    for number, page in enumerate(pages):
        if not marks:
            lines.append(f"\n# Page {number + 1}\n")
        for line in map(str.strip, page.splitlines()):
            is_heading = (number, line) in marks
            lines.append(f"\n# {line}\n" if is_heading else _LIKE_A_HEADING.sub(r"\\", line))
    # The recorded title is often a program's, such as "Document1", which the page does not show.
    title = " ".join(str((pdf.metadata and pdf.metadata.title) or "").split())
    return titled(title if title in " ".join(pages[0].split()) else "", "\n".join(lines))


def _flat(outline: list[Any]) -> Iterator[Any]:
    for each in outline:
        yield from _flat(each) if isinstance(each, list) else [each]
