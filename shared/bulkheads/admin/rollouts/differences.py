"""How two revisions' results for one task differ, in words that hold none of the payload."""

import json
import operator
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

from bulkheads.admin.rollouts.figures import TOKEN, are_relabelled, are_reordered, figures_in
from bulkheads.contract import Result, Task

_FIELD = re.compile(r"[a-z_][A-Za-z_]{0,39}")
_MOST_FIELDS = 40
_DEEPEST = 3
FIGURES = "figures in"

Values = list[str]
Parts = dict[str, Values]
"""What a result says, by the name of each part that is compared on its own."""


def words_of(result: Result) -> str:
    return "\n".join(each.effect for each in result.proposals) or result.answer


def parts(task: Task, result: Result, stable: Result, *, unnamed: bool = False) -> Parts:
    """Figures are a part of their own, so that accepting new words accepts no new amount.

    That part also says whether they stand where they do in `stable`.
    """
    found: Parts = defaultdict(list, status=[result.status])
    name, text, old = (
        "proposal" if result.proposals else "answer",
        words_of(result),
        words_of(stable),
    )
    # A model seldom says a thing twice in the same way.
    is_by_model = not result.proposals and task.instruction and result.usage.model_calls
    if not is_by_model:
        found[name] = TOKEN.findall(text)
    figures = found[f"{FIGURES} {name}"] = sorted(figures_in(text))
    if len(figures) > 1:
        are_moved = text != old and (
            are_relabelled(old, text) or (not is_by_model and are_reordered(old, text))
        )
        figures.append("moved" if are_moved else "in place")
    for each in result.proposals:
        found["proposed arguments"] += [each.operation, json.dumps(each.arguments, sort_keys=True)]
        found["who approves"] += [
            json.dumps([each.required, each.approver, each.approver_role, each.same])
        ]
    if result.handoff:
        found["handoff"] = [result.handoff.expert]
    for path, value in _leaves(result.data, "data", 0 if unnamed else _DEEPEST):
        found[path] += TOKEN.findall(value) if isinstance(value, str) else [f"={value!r}"]
    return found


def _leaves(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    """A key is named only if it looks like a field. Any other may be someone's data."""
    if isinstance(value, dict) and value:
        types = {
            float if type(each) is int else type(each)
            for each in value.values()
            if each is not None
        }
        is_record = len(value) <= _MOST_FIELDS and (len(types) > 1 or path == "data")
        for key, each in sorted(value.items()):
            if depth and is_record and _FIELD.fullmatch(key):
                yield from _leaves(each, f"{path}.{key}", depth - 1)
            else:
                yield path, key
                yield from _leaves(each, path, 0)
    elif isinstance(value, list) and value:
        for each in value:
            yield from _leaves(each, path, depth)
    else:
        yield path, int(value) if isinstance(value, float) and value.is_integer() else value


def unlike(task: Task, stable: Result, candidate: Result, *, unnamed: bool = False) -> set[str]:
    """The names of the parts that differ. Where the status does, nothing else is comparable."""
    if stable.status != candidate.status:
        return {"status"}
    old, new = (parts(task, each, stable, unnamed=unnamed) for each in (stable, candidate))
    names = old.keys() | new.keys()
    if task.instruction and (stable.usage.model_calls or candidate.usage.model_calls):
        names = old.keys() & new.keys()  # the data is that of whichever tool the model used last
    return {name for name in names if old[name] != new[name]}


def departs(name: str, values: Values, others: Sequence[Values]) -> bool:
    """Whether it breaks with what the others agree on. So a clock in a text hides no amount."""
    if values in others:
        return False
    if len(set(map(len, others))) == 1:
        if len(values) != len(others[0]):
            return True
        if not name.startswith(FIGURES):  # those are sorted, so a random id moves the rest
            places = zip(values, *others, strict=True)
            return any(len(set(theirs)) == 1 and own != theirs[0] for own, *theirs in places)
    return bool(reduce(operator.and_, map(Counter, others)) - Counter(values))
