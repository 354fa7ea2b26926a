"""The tokens that Jekyll, Hugo, MkDocs and MDX add to Markdown, and parsers that know them.

A parser tries each token at its own position, so none is ever found inside code.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline


def _enclosed(start: str, end: str) -> str:
    """It gives up at a second start, so that many unclosed ones take no longer than one."""
    return rf"{start}(?P<text>(?s:(?!{start}).)*?){end}"


def _paired(tag: str) -> str:
    """A block of Liquid or of Hugo."""
    start, end = r"\{[{%][<%-]? *", r"\b[^{}]*\}\}?"
    return _enclosed(f"{start}{tag}{end}", f"{start}(?:end|/){tag}{end}")


_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*+\})*+\})*+\}"
_VALUE = rf"""(?:"[^"]*"|'[^']*'|{_BRACES}|[^\s"'<>{{}}]+?)"""
_ATTRIBUTE = rf"[\w:@.-]++(?: ?= ?{_VALUE})?"
_ATTRIBUTES = rf"(?: *(?:[.#][a-zA-Z_][\w:.-]*+|[\w-]++={_VALUE}(?=[ }}])|toc|data-[\w-]++))++ *\}}"

_BOXES = "note|tip|info|warning|danger|details"

_TOKENS = [
    # HTML and MDX
    ("hidden", _enclosed("<!--", "-->")),
    ("hidden", _enclosed(r"\{/\*", r"\*/\}")),
    ("hidden", r"^ *<(script|style)\b(?:(?!<\1|`</)(?s:.))*?</\1>"),
    # A comment in the form of a link's definition
    ("hidden", r"^\[(?://|comment)\]: *(?:#|<>) .*"),
    # kramdown: {::comment}, {::options}, a table of contents, and {:target="_blank"}
    ("hidden", _enclosed(r"\{::comment\}", r"\{:/\w*\}")),
    ("hidden", r"\{:[:/][^{}\n]*\}"),
    ("hidden", r"^(?:[*-]|1\.) .*\n *\{: *toc *\}"),
    ("hidden", rf"\{{:{_ATTRIBUTES}"),
    # MkDocs: [a link](x){.button}, [TOC], a snippet, and an icon
    ("hidden", rf"(?<=[)\]*`])\{{{_ATTRIBUTES}|^\{{{_ATTRIBUTES}$"),
    ("hidden", r"^\[TOC\]$|^ *--8<-- .*"),
    ("hidden", r":(?:material|octicons|fontawesome)-[\w-]+:(?:\{ [^{}]*\})?"),
    # A heading's {#id}
    ("anchor", rf"(?:\{{{_ATTRIBUTES}|\[#[a-z][\w-]*\])$"),
    ("comment", _paired("comment")),
    ("raw", _paired("raw")),
    ("code", _paired("highlight")),
    ("pre", r"<pre\b[^<>]*>(?:<code\b[^<>]*>)?(?P<text>(?:(?!<pre)[^`])*?)(?:</code>)?</pre>"),
    # Docusaurus: :::note[A title]
    ("box", rf"^ *:::+(?:\w+| (?:{_BOXES})\b|$)(?:\[(?P<text>.*)\])?(?:\{{.*\}})? *"),
    # Hugo: {{< figure >}}
    ("shortcode", _enclosed(r"\{\{[<%](?!/\*)", r"[>%]\}\}")),
    # Liquid: {% assign x = 1 %} and {{ x | upcase }}
    ("liquid", r"\{%-?\s*(?:(?:assign|capture|for) +(?P<variable>\w+))?(?:(?!\{%)(?s:.))*?%\}"),
    ("output", r"""\{\{-?\s*(?:["'](?P<text>[^"'\n]*)["']|(?P<name>\w+))[^{}]*\}\}"""),
    # An element or a component: <Tab label="Web">
    ("tag", rf"<(?P<end>/?)(?P<name>[A-Za-z][\w.-]*)(?:\s*{_BRACES}|\s+{_ATTRIBUTE})*\s*/?>"),
]
_PATTERNS = [(kind, re.compile(pattern, re.MULTILINE)) for kind, pattern in _TOKENS]
_INDENTED_BOX = re.compile(r'(?:!!!|\?\?\?\+?) ([\w -]+?)(?: "(.*)")?$|===[+!]* "(.*)"$')


def _inline_rule(state: StateInline, silent: bool) -> bool:
    for kind, pattern in _PATTERNS:
        if match := pattern.match(state.src, state.pos):
            state.push(kind, "", 0).meta["match"], state.pos = match, match.end()
            return True
    return False


def _block_rule(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Markup that fills its line, or several, is one block, whatever it seems to hold."""
    starts = state.bMarks[start], state.bMarks[start] + state.tShift[start]
    matches = (pattern.match(state.src, at) for _, pattern in _PATTERNS for at in starts)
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


BLOCKS, MDX_BLOCKS = _block_parser(), _block_parser("code")
INLINE = MarkdownIt("zero").enable(["escape", "backticks"])
INLINE.inline.ruler.before("text", "markup", _inline_rule)
