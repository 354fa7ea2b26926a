"""What earlier turns left open is closed when the next one begins."""

import asyncio

from bulkheads.contract import Result
from orchestrator.approvals import book
from orchestrator.approvals.apply import approval_of, task_of
from orchestrator.run import Run
from orchestrator.service import experts
from orchestrator.tables import Write

_SETTLED = "This earlier change"
_UNKNOWN = "I still cannot tell whether this earlier change was made"


async def close_leftovers(run: Run, turn_id: str) -> list[str]:
    """Decline pending proposals and settle doubtful writes. Returns what to tell the user."""
    rows = [row for row in await book.left_open(run, turn_id) if row.expert in experts.manifests]
    closing = (_decline(run, row) if row.state == "pending" else _settle(run, row) for row in rows)
    return list(filter(None, await asyncio.gather(*closing)))


def still_news(notes: list[str]) -> list[str]:
    """Of the notes of a turn that never replied, those that no later turn would make again."""
    return [note for note in notes if note.startswith((_SETTLED, _UNKNOWN))]


async def _decline(run: Run, row: Write) -> str | None:
    note = f"Your new message declined this, so it was not done: {row.proposal['effect']}"
    declined = await book.decline(run, row, Result.of(task_of(row), "rejected", note))
    return note if declined else None


async def _settle(run: Run, row: Write) -> str | None:
    """The user hears once that the outcome is unknown, and once what it turned out to be."""
    effect = row.proposal["effect"]
    if row.state == "closed":  # by an operator
        result, is_news = Result.model_validate(row.result), await book.mark_told(run, row)
    else:
        result = await experts.settle(task_of(row), run.who, approval_of(row))
        is_news = await book.record(run, row, result)
    if result.status == "unknown":
        return f"{_UNKNOWN}: {effect}" if await book.mark_warned(run, [row.id]) else None
    verb = "was" if result.status == "ok" else "was not"
    return f"{_SETTLED} {verb} made: {effect}" if is_news else None
