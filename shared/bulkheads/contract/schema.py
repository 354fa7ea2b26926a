"""The one walker of JSON schemas. Its users never meet a reference or a union."""

from typing import Any


class Schema(dict[str, Any]):
    """A schema's keywords. After `max_steps` inward it allows anything, so recursion ends."""

    def __init__(self, keywords: Any, max_steps: int = 32, root: "Schema | None" = None) -> None:
        super().__init__(keywords if isinstance(keywords, dict) and max_steps >= 0 else {})
        self._max_steps, self._root = max_steps, root or self
        self.required: list[str] = self.get("required", [])
        self.choices: list[Any] = self.get("enum") or ([self["const"]] if "const" in self else [])

    def options(self) -> list["Schema"]:
        """Return the alternatives of a union, or the schema alone, with references followed."""
        inner = self.get("anyOf") or self.get("oneOf") or []
        if "$ref" in self:
            inner = [self._root.get("$defs", {}).get(self["$ref"].rpartition("/")[2])]
        elif self.choices:
            inner = []
        elif isinstance(self.get("type"), list):
            inner = [self | {"type": each} for each in self["type"]]
        return [option for each in inner for option in self._step(each).options()] or [self]

    def fields(self) -> dict[str, "Schema"]:
        return {name: self._step(each) for name, each in self.get("properties", {}).items()}

    def item(self) -> "Schema":
        return self._step(self.get("items"))

    def _step(self, inner: Any) -> "Schema":
        return Schema(inner, self._max_steps - 1, self._root)
