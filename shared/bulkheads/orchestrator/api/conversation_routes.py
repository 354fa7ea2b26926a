"""The routes for a user's own conversations."""

import time
from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from langchain_core.messages import convert_to_messages

from bulkheads.identity.tokens import Caller
from bulkheads.orchestrator.api import released
from bulkheads.orchestrator.api.downloads import download, download_returned
from bulkheads.orchestrator.api.interrupt import card
from bulkheads.orchestrator.api.own_server import ask_own_server
from bulkheads.orchestrator.api.pending_routes import Limit, Offset
from bulkheads.orchestrator.conversation import files
from bulkheads.orchestrator.conversation.events import Asked, Event, Replied, TaskEnded, WriteEnded
from bulkheads.orchestrator.conversation.fold import View, fold
from bulkheads.orchestrator.conversation.next_step import next_step
from bulkheads.orchestrator.conversation.store import ConversationRow, parse
from bulkheads.orchestrator.conversation.views import messages, planner
from bulkheads.orchestrator.erasing import erase
from bulkheads.orchestrator.run import Parts, running
from bulkheads.server.app import SignedIn

NOT_FOUND = "You have no conversation with that id."


def conversation_routes(parts: Parts) -> APIRouter:
    router, store = APIRouter(prefix="/conversations"), parts.conversations

    async def own(request: Request, caller: Caller, id: UUID) -> ConversationRow:
        row = await read_if_released(parts, request, caller, await store.find(caller.user, str(id)))
        if row is None:
            raise HTTPException(404, NOT_FOUND)
        return row

    async def read(row: ConversationRow, last: int, since: int) -> list[Event]:
        return [parse(each) async for each in store.walk(row.id, last, since)][::-1]

    @router.get("")
    async def conversations(
        request: Request, caller: SignedIn, limit: Limit = 30, offset: Offset = 0
    ) -> dict[str, Any]:
        """The last used first."""
        rows = await store.of(caller.user, limit + 1, offset)
        found = [await read_if_released(parts, request, caller, row) for row in rows[:limit]]
        kept = [_summary(row) for row in found if row]
        return {"conversations": kept, "next_offset": offset + len(kept) if rows[limit:] else None}

    @router.get("/{id}")
    async def conversation(id: UUID, request: Request, caller: SignedIn) -> dict[str, Any]:
        """It is cheap enough to poll: `last_event` changes whenever anything has happened."""
        return _summary(await own(request, caller, id))

    @router.get("/{id}/messages")
    async def said(
        id: UUID,
        request: Request,
        caller: SignedIn,
        limit: Annotated[int, Query(ge=1, le=200)] = 50,
        before: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
    ) -> dict[str, Any]:
        """The latest whole turns that hold about `limit` messages, oldest first.

        For the turns before them, give the `before` of this page. It is None if there are none.
        """
        row = await own(request, caller, id)
        events: list[Event] = []
        count = since = 0
        async for stored in store.walk(row.id, before or row.head):
            events.append(event := parse(stored))
            count += len(messages.of_event(event)) or isinstance(event, Asked)
            since = stored.since
            if count >= limit and isinstance(event, Asked):
                break
        start = events[-1].parent if events else 0
        earlier, events = await read(row, start, since), events[::-1]
        waiting = None if before else interrupt(fold([*earlier, *events]))
        more = {"before": start or None, "interrupt": waiting}
        return _summary(row) | messages.page(earlier, events, f"/conversations/{id}") | more

    @router.get("/{id}/transcript")
    async def transcript(id: UUID, request: Request, caller: SignedIn) -> list[dict[str, Any]]:
        """What the planner is shown of it."""
        row = await own(request, caller, id)
        view = fold(await read(row, row.head, row.since))
        earlier = planner.within_budget(planner.earlier_turns(view, parts.settings), parts.settings)
        entries = [*earlier, *(planner.of_turn(view.turn) if view.turn else [])]
        return [entry.model_dump(exclude={"quotes"}, exclude_defaults=True) for entry in entries]

    @router.get("/{id}/files/{name:path}")
    async def file(id: UUID, name: str, caller: SignedIn) -> Response:
        """A file that the user has sent."""
        async with parts.database.read() as db:
            found = await files.named(db, caller.user, str(id), [name])
        if not found:
            raise HTTPException(404, "That conversation of yours has no such file.")
        return download(name, found[0].content)

    @router.get("/{id}/results/{event}/files/{number}")
    async def returned_file(
        id: UUID,
        event: Annotated[int, Path(ge=1, lt=2**31)],
        number: int,
        request: Request,
        caller: SignedIn,
    ) -> Response:
        """A file that an expert has returned. Each turn's `files` has these paths."""
        match await read(await own(request, caller, id), event, event):
            case [TaskEnded(result=result) | WriteEnded(result=result)]:
                return download_returned(result.data, number)
        raise HTTPException(404, "That conversation of yours has no such result.")

    @router.delete("/{id}")
    async def delete(id: UUID, request: Request, caller: SignedIn) -> dict[str, str]:
        """Erase it, and its thread."""
        if await store.find(caller.user, str(id)) is None:
            raise HTTPException(404, NOT_FOUND)
        await ask_own_server(request, "DELETE", f"/threads/{id}")
        await erase(parts, caller.user, str(id))
        return {"deleted": str(id)}

    return router


def interrupt(view: View, error: str | None = None) -> dict[str, Any] | None:
    """The approval that waits. Its id is new each time that it is shown."""
    turn = view.turn if next_step(view) == "approve" else None
    shown = turn.last(Replied) if turn else None
    return {"id": shown.message_id, "value": card(turn, error)} if shown and turn else None


async def read_if_released(
    parts: Parts, request: Request, caller: Caller, row: ConversationRow | None
) -> ConversationRow | None:
    """An earlier release's thread is read at its first use. It is None if that is gone."""
    if row is None or row.events or not row.is_from_release:
        return row
    state = await ask_own_server(request, "GET", f"/threads/{row.thread_id}/state")
    if state is None:
        await erase(parts, caller.user, row.thread_id)
        return None
    values: Any = state["values"] or {}
    values["messages"] = convert_to_messages(values.get("messages", []))
    async with running(parts, caller, row.thread_id) as run:
        if not run.log.row.events:
            await released.read(run, values)
            run.log.row.used_at = row.used_at  # looking at it is no use of it
    return await parts.conversations.find(caller.user, row.thread_id)


def _summary(row: ConversationRow) -> dict[str, Any]:
    return {
        "id": row.thread_id,
        "title": row.title,
        "used_at": row.used_at,
        "last_event": row.head,
        "is_running": row.held_until > time.time(),
    }
