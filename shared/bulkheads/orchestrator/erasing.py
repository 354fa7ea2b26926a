"""Erasing a conversation: when its user deletes it, or when it has not been used for long."""

from sqlalchemy import select

from bulkheads.orchestrator.conversation.store import ConversationRow, is_unused
from bulkheads.orchestrator.run import Parts
from bulkheads.storage.pruning import DAY_SECONDS

_AT_ONCE = 100


async def erase(
    parts: Parts, user: str, thread: str, *, unused_seconds: float | None = None
) -> None:
    """Its events and files go. Its jobs and requests go on, and the record of its writes stays."""
    own = select(ConversationRow.id).filter_by(user_id=user, thread_id=thread)
    own = own.where(*is_unused(unused_seconds)) if unused_seconds else own
    async with parts.database.write() as db:
        if id := await db.scalar(own.with_for_update()):
            await parts.writes.outlive(db, user, thread)
            await parts.conversations.erase(db, id)


async def erase_unused(parts: Parts) -> None:
    seconds = parts.settings.conversation_days * DAY_SECONDS
    while unused := await parts.conversations.unused(seconds, _AT_ONCE):
        for row in unused:
            await erase(parts, row.user_id, row.thread_id, unused_seconds=seconds)
