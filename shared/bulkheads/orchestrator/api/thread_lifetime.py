"""A thread has a recorded owner from its creation, and is deleted when its conversation expires.

The servers' own `checkpointer.ttl` cannot do that. It counts from a thread's creation, Aegra has
no way to renew it, and `langgraph dev` ignores it.
"""

import json
import logging
import re
import time
from urllib.parse import quote

from fastapi import HTTPException
from sqlalchemy import exists, or_, select
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bulkheads.identity.tokens import Caller
from bulkheads.orchestrator.conversation.store import ConversationRow
from bulkheads.orchestrator.erasing import erase
from bulkheads.orchestrator.run import Parts
from bulkheads.storage.owners import ThreadOwners
from bulkheads.storage.pruning import DAY_SECONDS
from bulkheads.storage.tables import ThreadOwner

logger = logging.getLogger(__name__)

_MAKES_A_THREAD = re.compile(r"POST .*/threads(/[^/]+/copy)?/?")


class ClaimNewThreads:
    """Middleware that records a thread's owner after the server has agreed to make the thread.

    The auth handler runs before the server's own check, so it could record a stranger.
    """

    def __init__(self, app: ASGIApp, owners: ThreadOwners) -> None:
        self._app, self._owners = app, owners

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not _MAKES_A_THREAD.fullmatch(f"{scope.get('method')} {scope.get('path')}"):
            await self._app(scope, receive, send)
            return
        reply: list[Message] = []

        async def hold_back(message: Message) -> None:
            reply.append(message)

        await self._app(scope, receive, hold_back)
        if reply and reply[0]["status"] == 200:
            thread = json.loads(b"".join(each.get("body", b"") for each in reply))
            # A thread that the server makes for itself has no owner.
            match thread:
                case {"thread_id": str(id), "metadata": {"owner": str(owner)}}:
                    await self._owners.claim(id, owner)
        for message in reply:
            await send(message)


async def may_take(parts: Parts, caller: Caller, thread: str) -> bool:
    """Whether a user may make, or run on, a thread that has no recorded owner.

    A conversation that began by AG-UI has no thread yet, and keeps the id for its user. It records
    no owner, because the server may hold an old thread of that id which belongs to somebody else.
    """
    if await parts.conversations.first_user(thread) in (None, caller.user):
        return True
    path = f"/threads/{quote(thread, safe='')}"
    return await parts.server.ask(caller.user, "GET", path) is not None


async def delete_unused_threads(parts: Parts) -> None:
    """Delete each thread that has no conversation left, and has not been used for as long.

    Its owner is forgotten last, so a deletion that fails is tried again by the next sweep.
    """
    is_in_use = exists().where(
        ConversationRow.user_id == ThreadOwner.owner,
        ConversationRow.thread_id == ThreadOwner.id,
        or_(ConversationRow.events > 0, ~ConversationRow.is_from_release),
    )
    is_old = ThreadOwner.used_at <= time.time() - parts.settings.conversation_days * DAY_SECONDS
    unused = select(ThreadOwner).where(is_old, ~is_in_use).order_by(ThreadOwner.id).limit(1)
    last = ""
    while True:  # one at a time, so that a thread which has just come into use again is kept
        async with parts.database.read() as db:
            row = await db.scalar(unused.where(ThreadOwner.id > last))
        if row is None:
            return
        last = row.id
        try:
            await parts.server.ask(row.owner, "DELETE", f"/threads/{quote(row.id, safe='')}")
        except HTTPException as error:
            logger.warning("The unused thread %s was not deleted. %s", row.id, error.detail)
            continue
        await erase(parts, row.owner, row.id)  # an earlier release's, which was never read
        await parts.owners.forget(row)
