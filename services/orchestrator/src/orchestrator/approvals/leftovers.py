"""What earlier turns left open is closed when the next one begins."""

import asyncio

from bulkheads.contract import Result
from orchestrator.approvals import book
from orchestrator.approvals.apply import settle, task_of
from orchestrator.run import Run
from orchestrator.service import experts
from orchestrator.tables import Write

_SETTLED = "This earlier change"


async def close_leftovers(run: Run, turn_id: str, untold: list[str]) -> list[str]:
    """Decline pending proposals and settle doubtful writes. Returns what to tell the user.

    `untold` holds the notes of a turn that never replied. A write is settled only once, so
    that news is passed on.
    """
    rows = [row for row in await book.left_open(run, turn_id) if row.expert in experts.manifests]
    notes = await asyncio.gather(*(_close(run, row) for row in rows))
    return [*(note for note in untold if note.startswith(_SETTLED)), *filter(None, notes)]


async def _close(run: Run, row: Write) -> str | None:
    effect = row.proposal["effect"]
    if row.state == "pending":
        note = f"Your new message declined this, so it was not done: {effect}"
        declined = await book.decline(run, row, Result.of(task_of(row), "rejected", note))
        return note if declined else None
    status = (await settle(run, row)).status
    if status == "unknown":
        return f"I still cannot tell whether this earlier change was made: {effect}"
    return f"{_SETTLED} {'was' if status == 'ok' else 'was not'} made: {effect}"
