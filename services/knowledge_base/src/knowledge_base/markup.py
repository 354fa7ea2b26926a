"""Leaving out the markup of Jekyll, Hugo, MkDocs and MDX, and keeping all text and code.

Markup is a token like any other. Every other token is kept exactly as it was written.
"""

import re
import textwrap
from collections.abc import Iterator

from knowledge_base.dialects import BLOCKS, INLINE, MDX_BLOCKS
from knowledge_base.outline import paragraphs

_LABEL = re.compile(
    r"""(?:\s(?:title|label|href|header|caption|summary|content|text|message)=|^\W+(?:tab|alert|details|expand"""
    r"""|ref|relref) )(?:"([^"]*)"|'([^']*)')|^\W+(?:link|post_url) (\S+)"""
)
"""The arguments of a tag that a reader sees or follows."""
_IMPORT = re.compile(r"import [\w\s{},*]+ from ['\"][@.]")
_CONTAINER = re.compile(r"<(/?)(?:div|ul|ol|table|section|article)\b")
_UNPAIRED = re.compile(
    r"(?i:<(?:[bh]r|li)>)|<(?:img|input|source|div|br|hr)\s.*=.*|.*/>", re.DOTALL
)
_SPACED = re.compile(r"<(?:br|li|/(?:t[dh]|d[dt]|div|li|p|summary))\b", re.IGNORECASE)
_AS_MARKDOWN = {"<sup>": "^", **{f"<{end}{x}>": "~~" for end in ("", "/") for x in ("del", "s")}}
_NAMED_IN_TEXT = {"head", "body", "script", "style"}
_JEKYLL_VARIABLES = {"site", "page", "include", "layout", "forloop"}
_ANYWHERE = {"hidden", "pre", "box"}

_Piece = tuple[str, re.Match[str]] | str


def without_markup(markdown: str, *, mdx: bool, liquid: bool) -> str:
    """What a reader of the published page would see.

    Jekyll runs Liquid only in a file with front matter, which `liquid` says. In another file, what
    looks like Liquid is text, unless it stands where no sentence would have it.
    """
    mdx = mdx or any(_IMPORT.match(t.content) for t in BLOCKS.parse(markdown) if not t.tag)
    pieces = list(_pieces(markdown, mdx))
    found = [each for each in pieces if not isinstance(each, str)]
    liquid = liquid or any(kind == "shortcode" or _is_template(match) for kind, match in found)
    tags = {(match["end"], match["name"]) for kind, match in found if kind == "tag"}
    # An article about web pages names <head> or <script> in its sentences.
    paired = {name for end, name in tags if end and ("", name) in tags} - _NAMED_IN_TEXT
    variables = {match["variable"] for kind, match in found if kind == "liquid"} | _JEKYLL_VARIABLES

    def shown(piece: _Piece) -> str:
        if isinstance(piece, str):
            return piece
        kind, match = piece
        source, name, text = match[0], match.groupdict().get("name"), match.groupdict().get("text")
        if kind == "tag":
            is_markup = name in paired or bool(_UNPAIRED.fullmatch(source))  # not <order id>
        elif kind == "anchor":
            is_markup = match.string.lstrip().startswith("#")
        else:
            is_markup = kind in _ANYWHERE or (liquid and (not name or name in variables))
        if not is_markup:
            return source
        if source in _AS_MARKDOWN:  # without them, 10 squared is 102, and an old price still holds
            return _AS_MARKDOWN[source]
        if kind in ("code", "pre"):
            return "\n```\n{}\n```\n".format(match["text"].strip("\n"))
        if level := re.match("</?h([1-6])", source):
            return "\n" if match["end"] else f"\n{'#' * int(level[1])} "
        if kind not in ("tag", "shortcode", "liquid"):
            return "" if kind in ("comment", "hidden") else text or ""
        labels = ("".join(map(shown, _inline("".join(each)))) for each in _LABEL.findall(source))
        text = " ".join(labels)
        return f"{text} " if (text or _SPACED.match(source)) and not _in_link(match) else text

    return "\n\n".join(paragraphs("".join(map(shown, pieces))))


def _is_template(match: re.Match[str]) -> bool:
    """True for Liquid that is a link's address, or a tag on a line of its own."""
    alone = match[0].startswith("{%") and match[0] == match.string.strip()
    return alone or (match[0].startswith("{") and _in_link(match))


def _in_link(match: re.Match[str]) -> bool:
    return match.string.endswith("](", 0, match.start())


def _pieces(markdown: str, mdx: bool) -> Iterator[_Piece]:
    """The whole text in order, as markup and the text between."""
    lines, script = re.split("(?<=\n)", markdown), ""
    done, depth, after_tag = 0, 0, -1
    for token in (MDX_BLOCKS if mdx else BLOCKS).parse(markdown):
        if not token.map or token.map[0] < done or (token.nesting and token.tag[0] not in "hp"):
            continue
        yield from _inline("".join(lines[done : token.map[0]]))
        source, done = "".join(lines[slice(*token.map)]), token.map[1]
        is_indented = token.type == "code_block"
        if mdx and (script or source.startswith(("import ", "export "))):
            script += source  # JavaScript goes on past empty lines, until its brackets are closed
            if sum(map(script.count, "({[")) <= sum(map(script.count, ")}]")):
                script = ""
        elif token.type == "box":
            yield from _pieces(token.content, mdx)
        elif is_indented and (depth > 0 or token.map[0] == after_tag):
            yield from _pieces(textwrap.dedent(source), mdx)  # the inside of an element
        else:  # MDX has no indented code, and indents what its components hold
            source = textwrap.dedent(source) if mdx and not token.level else source
            yield from [source] if token.tag == "code" else _inline(source)
        if token.type == "markup" or (is_indented and depth > 0):
            depth += sum(-1 if end else 1 for end in _CONTAINER.findall(source))
            after_tag = -1 if source.startswith(("<!--", "{:")) else done
    yield from _inline("".join(lines[done:]))


def _inline(source: str) -> Iterator[_Piece]:
    done = 0
    for token in INLINE.inline.parse(source, INLINE, {}, []):
        if match := token.meta.get("match"):
            yield from (source[done : match.start()], (token.type, match))
            done = match.end()
    yield source[done:]
