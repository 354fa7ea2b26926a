"""Where to split: tools that are about the same thing go together."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from bulkheads_tools.advisor.tools import READ_VERBS, words_of

Tool = dict[str, Any]
Subjects = Callable[[Tool], list[str]]

_NO_SUBJECT = READ_VERBS | {
    *("add", "apply", "book", "cancel", "change", "close", "create", "delete", "edit", "make"),
    *("modify", "new", "open", "remove", "run", "send", "set", "start", "stop", "update", "write"),
    *("a", "all", "an", "and", "by", "for", "from", "in", "my", "of", "on", "the", "to", "with"),
    *("current", "data", "detail", "id", "info", "name", "number", "pending", "status", "tool"),
}
_KEY = re.compile(r"(.+) (?:id|number|code|key|ref)s?")
_REST = "other"


@dataclass
class _Group:
    name: str
    tools: list[Tool]
    reasons: list[str] = field(default_factory=list)


def propose(tools: list[Tool], most: int) -> list[dict[str, Any]]:
    """At most that many groups, the largest first. Each tool is in one."""
    left, groups = list(tools), list[_Group]()

    def gather(subjects: Subjects, how: str) -> None:
        while word := _most_shared(left, subjects, everywhere=len(tools)):
            own = [tool for tool in left if word in subjects(tool)]
            groups.append(_Group(word, own, [f"{len(own)} tools {how} “{word}”."]))
            left[:] = [tool for tool in left if tool not in own]

    def join(subjects: Subjects, how: str) -> None:
        for tool in list(left):
            if group := next((each for each in groups if each.name in subjects(tool)), None):
                left.remove(tool)
                group.tools.append(tool)
                group.reasons.append(f"{tool['name']} {how} “{group.name}”.")

    gather(_named_after, "are named after")
    join(_keys, "takes an id of")
    gather(_keys, "take an id of")
    join(_described, "is described with")
    if left:
        groups.append(_Group(_REST, left, ["No name or id ties these to a group."]))
    while len(groups) > most:
        _merge_smallest(groups)
    return [_as_json(each) for each in sorted(groups, key=lambda each: -len(each.tools))]


def _most_shared(tools: list[Tool], subjects: Subjects, everywhere: int) -> str | None:
    """A word that every tool has, such as a product's name, tells none apart."""
    counts = Counter(word for tool in tools for word in subjects(tool))
    return next((word for word, count in counts.most_common() if 1 < count < everywhere), None)


def _merge_smallest(groups: list[_Group]) -> None:
    """It joins the group with which it has the most words in common."""
    groups.sort(key=lambda each: -len(each.tools))
    small = groups.pop()
    own = _vocabulary(small)

    def likeness(other: _Group) -> float:
        return len(own & _vocabulary(other)) / (len(own | _vocabulary(other)) or 1)

    near = max(groups, key=likeness)
    near.tools += small.tools
    near.reasons.append(f"It takes in “{small.name}”, the smallest group, whose words are nearest.")


def _vocabulary(group: _Group) -> set[str]:
    kinds = (_named_after, _keys, _described)
    return {word for tool in group.tools for subjects in kinds for word in subjects(tool)}


def _as_json(group: _Group) -> dict[str, Any]:
    return {
        "name": group.name,
        "tools": [each["name"] for each in group.tools],
        "writes": [each["name"] for each in group.tools if each["kind"] == "write"],
        "reason": " ".join(group.reasons),
    }


def _named_after(tool: Tool) -> list[str]:
    return _subjects(tool["name"])


def _described(tool: Tool) -> list[str]:
    return _subjects(tool.get("description", ""))


def _keys(tool: Tool) -> list[str]:
    """What its arguments identify: `order` for `order_id`."""
    arguments = (" ".join(words_of(each)) for each in tool["parameters"].get("properties", {}))
    return _subjects(" ".join(key[1] for each in arguments if (key := _KEY.fullmatch(each))))


def _subjects(text: str) -> list[str]:
    """Its words in the singular, less those that many tools of any kind have."""
    words = [re.sub(r"(?<![siu])s$", "", re.sub("ies$", "y", each)) for each in words_of(text)]
    return list(dict.fromkeys(each for each in words if each not in _NO_SUBJECT))
