"""`POST /ag-ui`: the graph, run at once and with no checkpoints, for a client of AG-UI 1.0.

An AG-UI client stops a run by closing its connection. One that must outlast a reload lets the run
go on instead, and stops it by a route of its own. A server that stops waits for these runs.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from typing import Any
from uuid import UUID

from ag_ui import core
from ag_ui.encoder import EventEncoder
from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from langchain_core.messages import AIMessage, AIMessageChunk, AnyMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from sse_starlette import EventSourceResponse

from bulkheads.errors import BulkheadsError
from bulkheads.identity.tokens import Caller
from bulkheads.orchestrator.api import thread
from bulkheads.orchestrator.api.conversation_routes import NOT_FOUND, interrupt, read_if_released
from bulkheads.orchestrator.api.own_server import ask_own_server
from bulkheads.orchestrator.api.state import Output
from bulkheads.orchestrator.conversation.events import Replied
from bulkheads.orchestrator.conversation.next_step import next_step
from bulkheads.orchestrator.run import Parts, Run, running
from bulkheads.server.app import SignedIn
from bulkheads.tracing import Graph

logger = logging.getLogger(__name__)

Json = dict[str, Any]

_FORWARDED = ("tasks", "news", "idempotency_key")
_ANSWER = {
    "type": "object",
    "properties": {"decisions": {"type": "array", "items": {"type": "object"}}},
    "required": ["decisions"],
}
_FAILED = "The orchestrator failed. Its log says why."


def ag_ui_routes(parts: Parts, served: Graph) -> APIRouter:
    graph = served.copy({"checkpointer": False})
    runs: dict[asyncio.Task[None], _Exchange] = {}

    @asynccontextmanager
    async def draining(_: FastAPI) -> AsyncIterator[None]:
        yield
        if runs:
            await asyncio.wait(runs, timeout=parts.settings.request_deadline_seconds)

    router = APIRouter(lifespan=draining)

    @router.post("/ag-ui")
    async def run(given: core.RunAgentInput, request: Request, caller: SignedIn) -> Response:
        try:
            id = str(UUID(given.thread_id))
        except ValueError:
            raise HTTPException(422, "`threadId` must be a UUID.") from None
        if not isinstance(given.forwarded_props, dict | None):
            raise HTTPException(422, "`forwardedProps` must be an object.")
        on_disconnect = (given.forwarded_props or {}).get("on_disconnect", "cancel")
        if on_disconnect not in ("cancel", "continue"):
            raise HTTPException(422, '`on_disconnect` must be "cancel" or "continue".')
        row = await parts.conversations.find(caller.user, id)
        await read_if_released(parts, request, caller, row)

        # The queue has no limit, so a slow client cannot keep the conversation from other runs.
        events: asyncio.Queue[core.BaseEvent | None] = asyncio.Queue()
        exchange = _Exchange(graph, given, events.put_nowait)
        # In an empty context, nothing that the server has set for this request comes along.
        task = asyncio.create_task(exchange.serve(parts, caller, id), context=Context())
        runs[task] = exchange
        task.add_done_callback(runs.pop)
        task.add_done_callback(lambda _: events.put_nowait(None))

        async def encoded() -> AsyncIterator[bytes]:
            while event := await events.get():
                yield EventEncoder().encode(event).encode()

        async def on_close(_: object) -> None:
            if on_disconnect == "cancel":
                exchange.stop()

        return EventSourceResponse(encoded(), sep="\n", client_close_handler_callable=on_close)

    @router.post("/conversations/{id}/stop")
    async def stop(id: UUID, request: Request, caller: SignedIn) -> dict[str, bool]:
        """Stop the run that is at work on it, whichever way that came in and wherever it runs."""
        if (row := await parts.conversations.ask_to_stop(caller.user, str(id))) is None:
            raise HTTPException(404, NOT_FOUND)
        was_running = row.held_until > time.time()
        if here := next((each for each in runs.values() if each.holder == row.holder), None):
            here.stop()
        elif was_running:
            path = f"/threads/{id}/runs"
            for each in await ask_own_server(request, "GET", f"{path}?status=running") or []:
                await ask_own_server(request, "POST", f"{path}/{each['run_id']}/cancel")
        return {"was_running": was_running}

    return router


class _Stopped(BaseException):
    """Like a cancellation, it is no failure of the turn."""


class _Exchange:
    """One request, from its input to its last event."""

    def __init__(
        self, graph: Graph, given: core.RunAgentInput, send: Callable[[core.BaseEvent], None]
    ) -> None:
        self._graph, self._given, self._send = graph, given, send
        self._ids: Json = {"thread_id": given.thread_id, "run_id": given.run_id}
        self._has_started = self._is_stopped = False
        self._writing: str | None = None
        """The id of the message that has begun and not ended."""
        self._stoppable: tuple[Run, asyncio.Timeout] | None = None
        self.holder = ""
        """Its name in its conversation's lease."""

    def stop(self) -> None:
        """A stop loses nothing that was sent, so it may have to wait.

        The request is recorded first, and its decisions are carried out. A reply that is whole
        is not stopped either.
        """
        self._is_stopped = True
        if self._stoppable:
            run, scope = self._stoppable
            if not (run.turn.is_answered or scope.expired()):
                run.is_cancelled = True
                scope.reschedule(0)

    async def serve(self, parts: Parts, caller: Caller, id: str) -> None:
        """The decisions come first, and then any request that came with them."""
        given = self._given
        try:
            has_request = True
            if given.resume:
                async with self._running(parts, caller, id) as run:
                    has_request = _has_new_request(run, given)
                    run.decisions = _decisions(run, given.resume, has_request)
                    if run.decisions is not None:
                        await self._stream(run, {})
            if has_request:
                async with self._running(parts, caller, id) as run:
                    request = _request(run, given)
                    if not await _is_idle_news(run, request):
                        await self._stream(run, request)
            self._start()
            if self._writing:
                self._send(core.TextMessageEndEvent(message_id=self._writing))
            is_cut_short = self._is_stopped and next_step(run.view) not in ("approve", "end")
            cancelled = {"outcome": core.RunFinishedCancelledOutcome()}
            ending: Json = cancelled if is_cut_short else _ending(run)
            self._send(core.RunFinishedEvent(**self._ids, **ending))
        except BulkheadsError as error:
            self._send(core.RunErrorEvent(message=str(error)))
        except Exception:
            logger.exception("A run failed: thread=%s", id)
            self._send(core.RunErrorEvent(message=_FAILED))

    @asynccontextmanager
    async def _running(self, parts: Parts, caller: Caller, id: str) -> AsyncIterator[Run]:
        with suppress(_Stopped):
            async with running(parts, caller, id) as run:
                self.holder, run.log.on_stop = str(run.log.row.holder), self.stop
                yield run

    async def _stream(self, run: Run, request: Json) -> None:
        config: RunnableConfig = {"configurable": {"thread_id": run.thread}}
        modes: Any = ["updates", "custom", "messages"]
        parts: Any = self._graph.astream(request, config, context=run, stream_mode=modes)
        is_deciding = run.decisions is not None and next_step(run.view) == "approve"
        try:
            async with asyncio.timeout(None) as scope:  # only a stop ends it
                async for mode, part in parts:
                    self._start()  # the first update comes when the request has been recorded
                    if mode == "custom":
                        self._send(core.CustomEvent(name="result", value=part))
                    elif mode == "messages" and isinstance(part[0], AIMessage):
                        self._write(part[0])
                    elif mode == "updates" and ("approve" if is_deciding else "begin") in part:
                        self._stoppable = run, scope
                        if self._is_stopped:
                            self.stop()
        except TimeoutError:
            if scope.expired():
                raise _Stopped from None
            raise
        finally:
            self._stoppable = None

    def _start(self) -> None:
        if not self._has_started:
            self._has_started = True
            self._send(core.RunStartedEvent(**self._ids, protocol_version=core.PROTOCOL_VERSION))

    def _write(self, piece: AIMessage) -> None:
        id = str(piece.id)
        is_last = not isinstance(piece, AIMessageChunk) or piece.chunk_position == "last"
        if not self._writing:
            self._send(core.TextMessageStartEvent(message_id=id, role="assistant"))
        if text := str(piece.text):
            marks = {"is_last": True} if is_last else None
            self._send(core.TextMessageContentEvent(message_id=id, delta=text, metadata=marks))
        if is_last:
            self._send(core.TextMessageEndEvent(message_id=id))
        self._writing = None if is_last else id


def _decisions(run: Run, resume: list[core.ResumeEntry], has_request: bool) -> Any:
    """None unless it names the latest card.

    A turn whose run ended early, after that card, goes on if the decision is only sent again. A
    client must also name the card beside its next message, and that must not undo a stop.
    """
    turn = run.view.turn
    shown = turn.last(Replied) if turn and next_step(run.view) != "end" else None
    entry = next((each for each in resume if shown and each.interrupt_id == shown.message_id), None)
    if not (turn and entry):
        return None
    if next_step(run.view) != "approve" and (has_request or entry.status == "cancelled"):
        return None
    if entry.status == "cancelled":
        return {"decisions": [{"type": "reject"}] * len(turn.waiting)}
    return entry.payload or {}


def _has_new_request(run: Run, given: core.RunAgentInput) -> bool:
    """Whether the user has also written something. A client may repeat its `forwardedProps`."""
    said, turn = _spoken(given)[-1:], run.view.turn
    known = turn.asked.message.id if turn and turn.asked.message else None
    return any(each.role == "user" and each.id != known for each in said)


def _request(run: Run, given: core.RunAgentInput) -> Json:
    """The graph's input. Once a conversation has begun, its own record is the only history."""
    props = {} if given.resume else given.forwarded_props or {}
    request, said = {key: props[key] for key in _FORWARDED if key in props}, _spoken(given)
    if run.view.turn:
        is_in_words = request.get("tasks") is None and not request.get("news")
        said = [each for each in said[-1:] if each.role == "user" and is_in_words]
    return request | {"messages": list(map(_as_message, said))}


async def _is_idle_news(run: Run, request: Json) -> bool:
    """Whether it asks for news when there is none, as the second of two open windows does."""
    if not request.get("news") or request.get("tasks") is not None or next_step(run.view) != "end":
        return False
    writes, own = run.parts.writes, (run.user, run.thread)
    return not (await writes.with_news(*own, 1) or await writes.unsettled(*own))


def _spoken(given: core.RunAgentInput) -> list[core.UserMessage | core.AssistantMessage]:
    return [m for m in given.messages if isinstance(m, core.UserMessage | core.AssistantMessage)]


def _as_message(message: core.UserMessage | core.AssistantMessage) -> AnyMessage:
    if isinstance(message, core.AssistantMessage):
        return AIMessage(message.content or "", id=message.id)
    content = message.content
    return HumanMessage(
        content if isinstance(content, str) else [*map(_block, content)], id=message.id
    )


def _block(part: core.ContentPart) -> Json:
    """As one of LangChain's content blocks. A file's name is in its `metadata`."""
    if isinstance(part, core.TextPart):
        return {"type": "text", "text": part.text}
    source = part.source
    key = {"data": "base64", "url": "url", "file": "file_id"}[source.type]
    about = {"mime_type": source.mime_type, "metadata": part.metadata}
    return {"type": "file", key: source.value, **about}


def _ending(run: Run) -> Json:
    """The graph's output less its messages, and the approval that waits."""
    output = {k: v for k, v in thread.publish(run).items() if k in Output.__annotations__}
    if not (waiting := interrupt(run.view, run.resume_error)):
        return {"result": output, "outcome": core.RunFinishedSuccessOutcome()}
    card = waiting["value"]
    effects = "\n".join(action["description"] for action in card["action_requests"])
    pause = core.Interrupt(
        id=waiting["id"],
        reason="input_required",
        message=effects,
        response_schema=_ANSWER,
        metadata=card,
    )
    return {"result": output, "outcome": core.RunFinishedInterruptOutcome(interrupts=[pause])}
