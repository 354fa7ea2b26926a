"""Edited arguments from a form, such as Agent Chat UI's, which sends each changed value as text."""

from typing import Any

from bulkheads.contract.schema import Schema
from bulkheads.contract.values import unstorable
from bulkheads.orchestrator.planning.arguments import fitting, unquoted


def as_meant(
    edited: dict[str, Any], proposed: dict[str, Any], parameters: dict[str, Any]
) -> dict[str, Any]:
    """Text becomes the JSON value that it spells, unless its argument is one of text.

    Where the schema allows both, or is unknown, the proposed value tells which the form showed.
    """
    fields = Schema(parameters).fields()

    def read(name: str, given: Any) -> Any:
        options = fields.get(name, Schema({})).options()
        may_be_text = bool(fitting("", options))
        if not isinstance(given, str) or (may_be_text and isinstance(proposed.get(name, ""), str)):
            return given
        value = unquoted(given)
        is_meant = not isinstance(value, str) and fitting(value, options) and not unstorable(value)
        return value if is_meant else given

    return {name: read(name, given) for name, given in edited.items()}
