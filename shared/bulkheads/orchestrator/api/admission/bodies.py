"""What admission reads from a request's JSON body, which may have any shape."""

from typing import Any

from bulkheads.contract.values import levels


def count_messages(body: Any) -> int:
    """At any depth, because a run, a state update and an MCP call each put them elsewhere."""
    count = 0
    for each in (each for level in levels(body) for each in level):
        match each:
            case {"messages": list(messages)} | ["messages", list(messages)]:
                count += len(messages)
    return count


def is_typed(body: Any) -> bool:
    """Whether it asks for typed tasks alone, in a run, an AG-UI request or an MCP call."""
    match body:
        case (
            {"input": {"tasks": list(tasks)}}
            | {"forwardedProps": {"tasks": list(tasks)}}
            | {"params": {"arguments": {"tasks": list(tasks)}}}
        ):
            return all(isinstance(task, dict) and task.get("operation") for task in tasks)
    return False


def is_decision(body: Any) -> bool:
    match body:
        case {"command": {"resume": _}} | {"method": "input.respond"}:
            return True
        case {"resume": [_, *_]}:  # AG-UI
            return True
        case {"params": {"message": {"parts": [{"data": {"resume": _}}]}}}:  # A2A
            return True
    return False
