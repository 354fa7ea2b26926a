"""Telling a plan that is written as JSON text, even a broken one, from a reply that shows JSON."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from bulkheads.contract import Task
from bulkheads.orchestrator.planning.schema import Plan

_STRING = r'"(?:\\.|[^"\\])*+"?'
_TOKEN = re.compile(rf"""(?P<key>{_STRING}|'\w+'|\b\w+)\s*:|{_STRING}|[{{}}]""", re.DOTALL)
_WRAPPING = re.compile(r"```\w*|</?tool_call>|\[\s*\Z|\A\s*\]")
_ENDS_LEAD_IN = re.compile(r"(?:\A|[:.!\n])\s*\Z")
_CONTINUES_SENTENCE = re.compile(r" *(?:[a-z,;:(]|\. *\S)")
_ANNOUNCES = re.compile(r"\W*(?:sure|ok|okay|(?:here(?: is|'s) (?:the|my) )?plan)?\W*", re.I)
_ILLUSTRATES = re.compile(
    r"\b(?:example|sample|instance|e\.g|such as|looks? like|like (?:this|so)|shape)\b(?!\.\w)", re.I
)
_MORE_JSON = re.compile(r'\s*(?:,\s*"\w+"\s*:|,?\s*\{)')
_FIELDS = set(Plan.model_fields)
_WORK = {"operation", "instruction"}
_TOOL_CALLS = ({"name", "arguments"}, {"name", "parameters"})


@dataclass
class _Object:
    """Text between matching braces, or up to the end. It need not be valid JSON."""

    start: int
    end: int
    keys: set[str] = field(default_factory=set)
    inner_keys: set[str] = field(default_factory=set)


def plan_in(text: str, *, asked_for_json: bool) -> str | None:
    """The part of a reply that is meant as a plan, if there is one."""
    for found in _objects(text):
        written = text[found.start : found.end]
        before, after = (_WRAPPING.sub("", t) for t in (text[: found.start], text[found.end :]))
        prose = before + after
        is_apart = _ENDS_LEAD_IN.search(before) and not _CONTINUES_SENTENCE.match(after)
        if not is_apart or _ILLUSTRATES.search(prose):
            continue
        if _is_clearly_plan(found) or (asked_for_json and found.keys & _FIELDS):
            return written
        if _ANNOUNCES.fullmatch(prose) and (asked_for_json or _could_be_plan(found, written)):
            return written
    return None


def _is_clearly_plan(found: _Object) -> bool:
    """Other data is unlikely to have these keys, so any words may come with it."""
    keys, all_keys = found.keys, found.keys | found.inner_keys
    has_task = "expert" in all_keys and ("tasks" in all_keys or all_keys & _WORK)
    has_fields = keys <= _FIELDS and (len(keys) > 1 or keys == {"remember"})
    return bool(has_task or has_fields or ("tasks" in keys and all_keys & _WORK))


def _could_be_plan(found: _Object, written: str) -> bool:
    """It has only a plan's keys, or a tool call's. A list of things to do is no list of tasks."""
    if found.keys in _TOOL_CALLS or (found.keys == {"plan"} and found.inner_keys & _FIELDS):
        return True
    try:
        tasks = json.loads(written).get("tasks")
    except (ValueError, RecursionError):
        return bool(found.keys & _FIELDS) or not (found.keys or written.endswith("}"))
    is_data = isinstance(tasks, list) and any(
        isinstance(each, str) or (isinstance(each, dict) and each.keys() - Task.model_fields.keys())
        for each in tasks
    )
    return found.keys <= _FIELDS and found.keys != {"language"} and not is_data


def _objects(text: str) -> Iterator[_Object]:
    end = 0
    while (start := text.find("{", end)) >= 0:
        found, depth = _Object(start, len(text)), 0
        for token in _TOKEN.finditer(text, start):
            depth += (token[0] == "{") - (token[0] == "}")
            if token["key"]:
                (found.keys if depth <= 1 else found.inner_keys).add(token["key"].strip("\"'"))
            elif token[0] == "}" and depth <= 0 and not _MORE_JSON.match(text, token.end()):
                found.end = token.end()
                break
        yield found
        end = found.end
