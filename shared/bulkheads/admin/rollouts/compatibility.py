"""Whether every call that the stable revision takes would be taken by the candidate too."""

from collections.abc import Collection, Iterator
from typing import Any

from bulkheads.contract import Card

Schema = dict[str, Any]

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
        if new.scope != old.scope:  # scopes have no order, so any other may be wider
            found.append(f"{old.name} needs the scope {new.scope}, where it needed {old.scope}")
        changes = _Arguments(old.parameters, new.parameters).changes(old.parameters, new.parameters)
        found += [f"{old.name} {change}" for change in changes]
    known = {*granted, *(each.scope for each in stable.operations)}
    return found + [
        f"the new operation {new.name} needs the scope {new.scope}, which the manifest lacks"
        for new in candidate.operations
        if not stable.operation(new.name) and new.scope not in known
    ]


class _Arguments:
    def __init__(self, old: Schema, new: Schema) -> None:
        self._old, self._new = old, new

    def changes(self, old: Schema, new: Schema, path: tuple[str, ...] = ()) -> Iterator[str]:
        """What `new` refuses that `old` took."""
        if len(path) > _DEEPEST:
            return
        for was in _choices(old, self._old):
            tried = [list(self._compare(was, now, path)) for now in _choices(new, self._new)]
            if all(tried):
                yield from tried[0]

    def _compare(self, old: Schema, new: Schema, path: tuple[str, ...]) -> Iterator[str]:
        if _narrower(old, new):
            yield f"takes fewer values for the argument {'.'.join(path)}"
            return
        before, after = old.get("properties", {}), new.get("properties", {})
        for name in new.get("required", []):
            if name not in old.get("required", []):
                yield f"has a new required argument {'.'.join([*path, name])}"
        for name in before:
            if name in after:
                yield from self.changes(before[name], after[name], (*path, name))
            elif not new.get("additionalProperties"):
                yield f"no longer takes the argument {'.'.join([*path, name])}"
        if isinstance(new.get("items"), dict):
            yield from self.changes(old.get("items") or {}, new["items"], (*path, "each"))


def _choices(schema: Schema, root: Schema) -> list[Schema]:
    """The alternatives of a union, or the schema alone, with references followed."""
    definitions = root.get("$defs", {})
    return [
        definitions.get(each.get("$ref", "").rpartition("/")[2], each)
        for each in schema.get("anyOf") or schema.get("oneOf") or [schema]
    ]


def _narrower(old: Schema, new: Schema) -> bool:
    types = (old.get("type"), new.get("type"))
    had, has = (
        each.get("enum", [each["const"]] if "const" in each else None) for each in (old, new)
    )
    return (
        (types[1] not in (None, types[0]) and types != ("integer", "number"))
        or (has is not None and (had is None or any(value not in has for value in had)))
        or any(new[key] < old.get(key, float("inf")) for key in _UPPER_BOUNDS if key in new)
        or any(new[key] > old.get(key, float("-inf")) for key in _LOWER_BOUNDS if key in new)
    )
