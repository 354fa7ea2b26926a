"""An expert's own earlier tasks and answers in one conversation, in its own database."""

import time
import uuid

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from sqlalchemy import delete, select

from bulkheads.contract import Result, fingerprint
from bulkheads.contract.caps import cut
from bulkheads.expert.attempt import Attempt
from bulkheads.storage.database import Database
from bulkheads.storage.tables import Exchange

_SIDE_CHARS = 4_000
_TOTAL_CHARS = 24_000
_KEPT = {
    "ok": "",
    "needs_input": "",
    "refused": "Refused: ",
    "needs_approval": "Proposed, and not done unless it is approved: ",
    "unknown": "",
}
"""The statuses that are kept, and what stands before the answer of each."""


async def recall(attempt: Attempt) -> list[BaseMessage]:
    """The newest exchanges that fit, oldest first. A repeated task does not see itself."""
    if not (conversation := _conversation(attempt)):
        return []
    limits = attempt.service.manifest.limits
    own = select(Exchange.said).where(
        Exchange.conversation == conversation,
        Exchange.task != _task_key(attempt),
        Exchange.at > time.time() - limits.history_seconds,
    )
    async with attempt.service.database.read() as db:
        rows = list(await db.scalars(own.order_by(Exchange.at.desc()).limit(limits.history_tasks)))
    messages: list[BaseMessage] = []
    room = _TOTAL_CHARS
    for said in rows:
        if (room := room - len(said["task"]) - len(said["answer"])) >= 0:
            messages[:0] = HumanMessage(said["task"]), AIMessage(said["answer"])
    return messages


async def record(attempt: Attempt, result: Result) -> None:
    """Keep the task's own words, without the results of other tasks or the content of a file."""
    task, caller, database = attempt.task, attempt.caller, attempt.service.database
    is_kept = result.status in _KEPT and not attempt.caller.shadow
    if not is_kept or not (conversation := _conversation(attempt)):
        return
    files = "".join(f"\n(Attached: {each.name})" for each in task.attachments)
    said = {
        "task": cut(task.in_words() + files, _SIDE_CHARS),
        "answer": cut(_KEPT[result.status] + result.answer, _SIDE_CHARS) or "(no answer)",
    }
    key = {"conversation": conversation, "task": _task_key(attempt)}
    row = database.insert(Exchange).values(**key, user_id=caller.user, at=time.time(), said=said)
    own = Exchange.conversation == conversation
    newest = select(Exchange.task).where(own).order_by(Exchange.at.desc())
    kept = newest.limit(attempt.service.manifest.limits.history_tasks)
    async with database.write(lock=f"history {conversation}") as db:
        await db.execute(row.on_conflict_do_update(index_elements=[*key], set_={"said": said}))
        await db.execute(delete(Exchange).where(own, Exchange.task.not_in(kept)))
    if await database.memory.forgotten_since(caller.user, caller.received_at):
        async with database.write() as db:
            await db.execute(delete(Exchange).filter_by(**key))


async def forget(database: Database, user: str) -> None:
    async with database.write() as db:
        await db.execute(delete(Exchange).where(Exchange.user_id == user))


def _conversation(attempt: Attempt) -> str | None:
    """The owner comes from the token, so no payload can name another's conversation."""
    if attempt.service.manifest.history and attempt.task.conversation:
        return fingerprint(attempt.caller.actor, attempt.caller.user, attempt.task.conversation)
    return None


def _task_key(attempt: Attempt) -> str:
    if attempt.caller.approval:
        return fingerprint(attempt.caller.approval.key)
    return fingerprint(attempt.task.request_key or uuid.uuid4().hex, attempt.task.id)
