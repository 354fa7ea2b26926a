"""Leaving out the markup of Jekyll, Hugo, MkDocs and MDX, and keeping all text and code.

The Markdown parser is given a rule for each kind of markup, so markup is a token like any other
and is never found inside code. Every other token is kept exactly as it was written.
"""

import re
import textwrap
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from knowledge_base.outline import paragraphs

_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*+\})*+\})*+\}"
_VALUE = rf"""(?:"[^"]*"|'[^']*'|{_BRACES}|[^\s"'<>{{}}]+?)"""
_ATTRIBUTE = rf"[\w:@.-]++(?: ?= ?{_VALUE})?"
_ATTRIBUTE_LIST = (
    rf"(?: *(?:[.#][a-zA-Z_][\w:.-]*+|[\w-]++={_VALUE}(?=[ }}])|toc|data-[\w-]++))++ *\}}"
)
_BETWEEN = r"\{[{%%][<%%-]? *%s\b[^}]*\}\}?(?P<text>(?s:.*?))\{[{%%][<%%-]? *(?:end|/)%s[^}]*\}\}?"
_HIDDEN = (  # Line by line: HTML and MDX, kramdown, lists of attributes, and MkDocs.
    r"<!--(?s:.*?)-->|\{/\*(?s:.*?)\*/\}|^ *<(script|style)\b(?:(?!<\1|`</)(?s:.))*?</\1>",
    r"\{::comment\}(?s:.*?)\{:/\w*\}|\{:[:/].*?\}|^(?:[*-]|1\.) .*\n *\{: *toc *\}",
    rf"\{{:{_ATTRIBUTE_LIST}|(?<=[)\]*`])\{{{_ATTRIBUTE_LIST}|^\{{{_ATTRIBUTE_LIST}$",
    r"^\[TOC\]$|^ *--8<-- .*|:(?:material|octicons|fontawesome)-[\w-]+:(?:\{ .*?\})?",
)
_RULES = {
    "hidden": "|".join(_HIDDEN),
    "anchor": rf"(?:\{{{_ATTRIBUTE_LIST}|\[#[\w-]+\])$",
    "comment": _BETWEEN % ("comment", "comment"),
    "raw": _BETWEEN % ("raw", "raw"),
    "code": _BETWEEN % ("highlight", "highlight"),
    "pre": r"<pre\b[^>]*>(?:<code\b[^>]*>)?(?P<text>(?:(?!<pre)[^`])*?)(?:</code>)?</pre>",
    "box": r"^ *:::+(?:\w+| (?:tip|info|warning|danger)\b|$)(?:\[(?P<text>.*)\])?(?:\{.*\})? *",
    "shortcode": r"\{\{[<%](?!/\*)(?s:.*?)[>%]\}\}",
    "liquid": r"\{%-?\s*(?:(?:assign|capture|for) +(?P<variable>\w+))?(?:(?!\{%)(?s:.))*?%\}",
    "output": r"""\{\{-?\s*(?:["'](?P<text>[^"'\n]*)["']|(?P<name>\w+))[^{}]*\}\}""",
    "tag": rf"<(?P<end>/?)(?P<name>[A-Za-z][\w.-]*)(?:\s*{_BRACES}|\s+{_ATTRIBUTE})*\s*/?>",
}
_PATTERNS = {kind: re.compile(pattern, re.MULTILINE) for kind, pattern in _RULES.items()}
"""The parser tries these at its own position. The group `text` is what the page shows."""
_INDENTED_BOX = re.compile(r'(?:!!!|\?\?\?\+?) ([\w -]+?)(?: "(.*)")?$|===[+!]* "(.*)"$')
_LABEL = re.compile(
    r"""(?:\s(?:title|label|href|header|caption|summary|content|text)=|^\W+(?:tab|details|expand"""
    r"""|ref|relref) )(?:"([^"]*)"|'([^']*)')|^\W+(?:link|post_url) (\S+)"""
)
"""The arguments of a tag that a reader sees or follows."""
_IMPORT = re.compile(r"import [\w\s{},*]+ from ['\"][@.]")
_CONTAINER = re.compile(r"<(/?)(?:div|ul|ol|table|section|article)\b")
_UNPAIRED = re.compile(r"<[bh]r>|<(?:img|input|source|div|br|hr)\s.*=.*|.*/>", re.DOTALL)
_SPACED = re.compile(r"<(?:br|/td|/th|/li|/p|/summary)\b")
_NAMED_IN_TEXT = {"head", "body", "script", "style"}
_JEKYLL_VARIABLES = {"site", "page", "include", "layout", "forloop"}
_ANYWHERE = {"hidden", "pre", "box"}

_Piece = tuple[str, re.Match[str]] | str


def without_markup(markdown: str, *, mdx: bool, liquid: bool) -> str:
    """What a reader of the published page would see.

    Jekyll runs Liquid only in a file with front matter, which `liquid` says. In another file, what
    looks like Liquid is text, unless it stands where no sentence would have it.
    """
    mdx = mdx or any(_IMPORT.match(t.content) for t in _BLOCKS.parse(markdown) if not t.tag)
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
        if kind in ("code", "pre"):
            return "\n```\n{}\n```\n".format(match["text"].strip("\n"))
        if level := re.match("</?h([1-6])", source):
            return "\n" if match["end"] else f"\n{'#' * int(level[1])} "
        if kind not in ("tag", "shortcode", "liquid"):
            return "" if kind == "comment" else text or ""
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
    for token in (_MDX_BLOCKS if mdx else _BLOCKS).parse(markdown):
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
    for token in _INLINE.inline.parse(source, _INLINE, {}, []):
        if match := token.meta.get("match"):
            yield from (source[done : match.start()], (token.type, match))
            done = match.end()
    yield source[done:]


def _inline_rule(state: StateInline, silent: bool) -> bool:
    for kind, pattern in _PATTERNS.items():
        if match := pattern.match(state.src, state.pos):
            state.push(kind, "", 0).meta["match"], state.pos = match, match.end()
            return True
    return False


def _block_rule(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Markup that fills its line, or several, is one block, whatever it seems to hold."""
    starts = state.bMarks[start], state.bMarks[start] + state.tShift[start]
    matches = (pattern.match(state.src, at) for pattern in _PATTERNS.values() for at in starts)
    match = next((m for m in matches if m and m.end() >= state.eMarks[start]), None)
    if match and not silent:
        state.line = min(start + match[0].count("\n") + 1, end)
        state.push("markup", "", 0).map = [start, state.line]
    return bool(match)


def _box_rule(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """MkDocs indents the content of a note or a tab, which is not code."""
    at, indent, last = state.bMarks[start] + state.tShift[start], state.sCount[start] + 4, start + 1
    if not (match := _INDENTED_BOX.match(state.src, at, state.eMarks[start])):
        return False
    while last < end and (state.isEmpty(last) or state.sCount[last] >= indent):
        last += 1
    content = state.getLines(start + 1, last, indent, True).strip("\n")
    if not content and not match[0].endswith('"'):  # such as "!!! Sale ends today"
        return False
    if not silent:
        token, state.line = state.push("box", "", 0), last
        caption = match[2] or match[3] or match[1].capitalize()
        token.map, token.content = [start, last], f"{caption}\n\n{content}\n\n"
    return True


def _block_parser(*without: str) -> MarkdownIt:
    parser = MarkdownIt().disable(["html_block", "inline", "lheading", *without])
    for rule in (_box_rule, _block_rule):
        parser.block.ruler.after("fence", rule.__name__, rule, {"alt": ["paragraph"]})
    return parser


_BLOCKS, _MDX_BLOCKS = _block_parser(), _block_parser("code")
_INLINE = MarkdownIt("zero").enable(["escape", "backticks"])
_INLINE.inline.ruler.before("text", "markup", _inline_rule)
