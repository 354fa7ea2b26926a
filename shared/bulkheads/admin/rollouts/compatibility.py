"""Whether every call that the stable revision takes would be taken by the candidate too."""

from collections.abc import Collection, Iterator
from math import inf

from bulkheads.contract import Card
from bulkheads.contract.schema import Schema

_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_DEEPEST = 8  # a schema may refer to itself


def incompatibilities(stable: Card, candidate: Card, granted: Collection[str]) -> list[str]:
    """Each breaking change, by name. `granted` holds the scopes that the manifest gives anyone."""
    if candidate.name != stable.name:
        return [f"it is {candidate.name}, not {stable.name}"]
    found = []
    for old in stable.operations:
        new = candidate.operation(old.name)
        if new is None:
            found.append(f"the operation {old.name} was removed")
            continue
        if new.kind != old.kind:
            found.append(f"{old.name} was a {old.kind} and is now a {new.kind}")
        if new.job and not old.job:
            found.append(f"{old.name} is now a job, so its callers would get a ticket for a result")
        if new.scope != old.scope:  # scopes have no order, so any other may be wider
            found.append(f"{old.name} needs the scope {new.scope}, where it needed {old.scope}")
        changes = _changes(Schema(old.parameters), Schema(new.parameters))
        found += [f"{old.name} {change}" for change in changes]
    known = {*granted, *(each.scope for each in stable.operations)}
    return found + [
        f"the new operation {new.name} needs the scope {new.scope}, which the manifest lacks"
        for new in candidate.operations
        if not stable.operation(new.name) and new.scope not in known
    ]


def _changes(old: Schema, new: Schema, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield what `new` refuses that `old` took. Some new option must take each old one."""
    for was in old.options() if len(path) <= _DEEPEST else []:
        tried = [list(_compare(was, now, path)) for now in new.options()]
        if all(tried):
            yield from tried[0]


def _compare(old: Schema, new: Schema, path: tuple[str, ...]) -> Iterator[str]:
    if _narrower(old, new):
        yield f"takes fewer values for the argument {'.'.join(path)}"
        return
    for name in new.required:
        if name not in old.required:
            yield f"has a new required argument {'.'.join([*path, name])}"
    after = new.fields()
    for name, before in old.fields().items():
        if name in after:
            yield from _changes(before, after[name], (*path, name))
        elif not new.get("additionalProperties"):
            yield f"no longer takes the argument {'.'.join([*path, name])}"
    if new.get("items"):
        yield from _changes(old.item(), new.item(), (*path, "each"))


def _narrower(old: Schema, new: Schema) -> bool:
    types, had, has = (old.get("type"), new.get("type")), old.choices, new.choices
    return (
        (types[1] not in (None, types[0]) and types != ("integer", "number"))
        or (bool(has) and (not had or any(value not in has for value in had)))
        or any(new.get(key, inf) < old.get(key, inf) for key in _UPPER_BOUNDS)
        or any(new.get(key, -inf) > old.get(key, -inf) for key in _LOWER_BOUNDS)
    )
