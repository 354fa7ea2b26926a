"""Telling the reasoning that a model writes between tags from a reply that speaks of such tags."""

import re
from collections.abc import Iterator

OPENS = r"(?:<(?:think|thinking|thought)>|\[THINK\])"
CLOSES = r"(?:</(?:think|thinking|thought)>|\[/THINK\])"

_QUOTED = "|".join(
    [
        r"(?P<fence>```|~~~)(?:(?!(?P=fence))[\s\S])*(?P=fence)(?!\w)",
        r"(?<![\w`])(?P<ticks>``?)[^`\n]+(?P=ticks)(?![\w`])",
        r'(?<![\w\\])"(?:\\.|[^"\\\n])*"(?!\w)',
        rf"(?<=\n\n)(?: {{4}}|\t){CLOSES}",
    ]
)
_TAG = re.compile(rf"{_QUOTED}|(?P<tag>(?P<opens>{OPENS})|{CLOSES})")
_OPENING = re.compile(rf"\s*{OPENS}")
_AS_SUBJECT = re.compile(r" (?:is|and|or|tags?|elements?)\b")
_IN_SENTENCE = re.compile(r"(?:\A|[^\s.!?…] |\n[-*] |\(|(?<!\w)['*_“‘„«]+)\Z")
_PUNCTUATION = re.compile(r"[.,;:!?)'*_”’“»]+(?:\s|\Z)|\Z")
_SENTENCE_END = re.compile(r"[.!?]\s|[.!?]\Z|\n")
_TOKENS = ("<think>", "[THINK]")
"""Models have these two as special tokens, and may use them again after their reply has begun."""


def without_thinking(text: str) -> str:
    """Remove the thoughts that open a reply, and any that interrupts it between two sentences."""
    said, rest = "", text[_end_of_thoughts(text) :]
    while (start := _interruption(rest, has_thought=rest != text)) is not None:
        said, rest = said + rest[:start], rest[start:]
        rest = rest[_end_of_thoughts(rest) :]
    return text if rest == text else (said + rest).strip()


def has_unopened_thought(text: str) -> bool:
    """Whether it closes a thought that it never opened, as when a chat template opens it."""
    return _closing(text[_end_of_opened(text) :]) is not None


def after_opened_thought(text: str) -> str | None:
    """What follows a thought that opens a partial reply. None if more text could move its end."""
    if not (thought := re.match(rf"\s*{OPENS}(.*?){CLOSES}", text, re.DOTALL)):
        return None
    body = re.sub(_QUOTED, "", thought[1])
    may_be_quoted = re.search(rf'{OPENS}|```|~~~|[`"][^\n]*\Z|(?: {{4}}|\t)\Z', body)
    return None if may_be_quoted or (body and _IN_SENTENCE.search(body)) else text[thought.end() :]


def _end_of_thoughts(text: str) -> int:
    end = 0
    while length := _end_of_opened(text[end:]) or _closing(text[end:]):
        end += length
    return end


def _end_of_opened(text: str) -> int:
    """Where the thought that a tag opens at the very start ends, which may be never. Else 0."""
    if not (opening := _OPENING.match(text)):
        return 0
    body = text[opening.end() :]
    end = _closing(body)
    if end is None and _AS_SUBJECT.match(body):
        return 0
    if end is None:
        end = first.end() if (first := re.search(CLOSES, body)) else len(body)
    return opening.end() + end


def _closing(text: str) -> int | None:
    """The end of the first closing tag that is not quoted, paired, or a word of a sentence."""
    depth, named = 0, None
    for tag in _tags(text):
        is_in_sentence = _IN_SENTENCE.search(text, max(tag.start() - 4, 0), tag.start())
        if tag["opens"]:
            if _sentence_goes_on(text, tag.end()):
                named = tag
            else:
                depth += 1
        elif depth:
            depth -= 1
        elif named and (is_in_sentence or not _SENTENCE_END.search(text, named.end(), tag.start())):
            named = None
        elif not (is_in_sentence and _sentence_goes_on(text, tag.end())):
            return tag.end()
    return None


def _interruption(text: str, *, has_thought: bool) -> int | None:
    """Where a later thought begins. Only after an earlier one may a space come before its tag."""
    for tag in _tags(text):
        before = text[: tag.start()].rstrip() if has_thought else text[: tag.start()]
        is_between = before.endswith((".", "!", "?")) and not _sentence_goes_on(text, tag.end())
        if tag[0] in _TOKENS and is_between:
            return tag.start()
    return None


def _tags(text: str) -> Iterator[re.Match[str]]:
    """The tags outside of code and double quotes."""
    return (each for each in _TAG.finditer(text) if each["tag"])


def _sentence_goes_on(text: str, at: int) -> bool:
    following = text[at : at + 2]
    is_word = following[:1] == " " and following[1:].islower()
    return is_word or bool(_PUNCTUATION.match(text, at))
