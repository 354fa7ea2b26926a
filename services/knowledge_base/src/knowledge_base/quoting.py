"""What a search found, in words. It quotes, and claims no more."""

from knowledge_base.library import Found
from knowledge_base.passages import Passage

_QUOTE_CHARS = 500


def quote(found: Found, earlier_topics: list[str]) -> str:
    if found.hits:
        (best, paragraph), *others = found.hits
        # Memory of format version 1 holds a heading alone.
        is_known = best.place in earlier_topics or best.heading in earlier_topics
        again = ", which you asked about before" if is_known else ""
        quoted = (f"> {line}".rstrip() for line in _excerpt(best, paragraph).split("\n"))
        parts = ["\n".join([f"From {_cite(best)}{again}:", *quoted])]
        if others:
            parts.append(f"See also: {'; '.join(_cite(passage) for passage, _ in others)}.")
    else:
        parts = ["I found nothing about that in the articles."]
        if earlier_topics:
            parts.append(f"Earlier you asked about: {'; '.join(earlier_topics[-3:])}.")
    if found.degraded:
        parts.append("(Full-text search was used, since no embedding model is available now.)")
    return "\n\n".join(parts)


def _cite(passage: Passage) -> str:
    return f'"{passage.place}" ({passage.source})'


def _excerpt(passage: Passage, best: int) -> str:
    """The best paragraph, with as many of its neighbours as fit."""
    paragraphs, start, end = passage.paragraphs, best, best + 1
    while end < len(paragraphs) and sum(map(len, paragraphs[start : end + 1])) <= _QUOTE_CHARS:
        end += 1
    while start > 0 and sum(map(len, paragraphs[start - 1 : end])) <= _QUOTE_CHARS:
        start -= 1
    text = "\n\n".join(paragraphs[start:end])
    return f"{'… ' if start else ''}{text}{' …' if end < len(paragraphs) else ''}"
