"""An agent that speaks A2A, over a2a-sdk. Each task of ours is a new task of its own."""

import asyncio
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import httpx
from a2a import types
from a2a.client import A2ACardResolver, Client, ClientConfig, create_client
from a2a.helpers import get_data_parts, get_text_parts
from a2a.types import TaskState
from a2a.utils.errors import A2AError, TaskNotFoundError

from bulkheads.contract import Result, Status
from bulkheads.contract.caps import OnText, compact
from bulkheads.contract.values import unstorable
from bulkheads.fleet.foreign.agent import ForeignAgent, ForeignRequest
from bulkheads.fleet.sdk import naming_wrong_server

_POLL_SECONDS = 0.25
_BUSY = (429, 502, 503, 504)
_ENDINGS: dict[int, tuple[Status, str]] = {
    TaskState.TASK_STATE_COMPLETED: ("ok", "is done."),
    TaskState.TASK_STATE_INPUT_REQUIRED: ("needs_input", "needs to know more."),
    TaskState.TASK_STATE_REJECTED: ("refused", "will not do that."),
    TaskState.TASK_STATE_AUTH_REQUIRED: ("denied", "asks for a sign-in that I cannot give."),
    TaskState.TASK_STATE_FAILED: ("failed", "ran into a problem."),
    TaskState.TASK_STATE_CANCELED: ("failed", "cancelled the task."),
}
"""The status for each state in which a task rests, and what to say if the agent says nothing."""


class A2AAgent(ForeignAgent):
    async def _check(self) -> None:
        await self._connect()

    async def _start(self, request: ForeignRequest, message: str) -> Result:
        return await self._send(await self._connect(), request, message, types.Task())

    async def _reply(self, request: ForeignRequest, pause: list[str], reply: str) -> Result | None:
        client = await self._connect()
        try:
            with _as_http_errors():
                task = await client.get_task(types.GetTaskRequest(id=pause[0], history_length=0))
        except TaskNotFoundError:
            return None
        if task.status.state != TaskState.TASK_STATE_INPUT_REQUIRED:
            return None
        return await self._send(client, request, reply, task)

    async def _connect(self) -> Client:
        """The card is read for each task, so that the agent may change between two."""
        http, own = self.client.http.client, httpx.URL(self.manifest.url)
        with naming_wrong_server("A2A agent"), _as_http_errors():
            card = await A2ACardResolver(http, self.manifest.url).get_agent_card()
            for interface in card.supported_interfaces:  # its card cannot send us elsewhere
                named = httpx.URL(interface.url)
                interface.url = str(own.copy_with(raw_path=named.raw_path))
            config = ClientConfig(
                httpx_client=http,
                # LangGraph's own /a2a streams its updates in a form that the SDK drops.
                streaming=not any("langgraph" in skill.tags for skill in card.skills),
                polling=not card.capabilities.streaming,  # or we would have no id to cancel
                supported_protocol_bindings=["JSONRPC", "HTTP+JSON"],
            )
            return await create_client(card, config)

    async def _send(
        self, client: Client, request: ForeignRequest, text: str, before: types.Task
    ) -> Result:
        message = types.Message(
            message_id=str(uuid.uuid4()),
            role=types.Role.ROLE_USER,
            parts=[types.Part(text=text)],
            task_id=before.id,
            context_id=before.context_id,
        )
        seen = _Progress(before, request.on_text)
        try:
            with _as_http_errors():
                async for event in client.send_message(types.SendMessageRequest(message=message)):
                    seen.take(event)
            while seen.status.state not in _ENDINGS:
                await asyncio.sleep(_POLL_SECONDS)
                try:
                    task = await client.get_task(types.GetTaskRequest(id=seen.id))
                except A2AError as error:
                    if _is_busy(error.__cause__):
                        continue
                    # Even for a refused connection: the task has been made.
                    raise httpx.ReadError("The task's result was lost.") from error
                seen.take(types.StreamResponse(task=task))
        finally:
            if seen.has_begun and seen.status.state not in _ENDINGS:
                self._afterwards(partial(client.cancel_task, types.CancelTaskRequest(id=seen.id)))
        return seen.result(request)


class _Progress:
    """A task as its events tell it, less what it had before our message."""

    def __init__(self, before: types.Task, on_text: OnText | None) -> None:
        self.id, self.status, self.has_begun = before.id, types.TaskStatus(), False
        self._before, self._on_text = before, on_text
        self._artifacts: dict[str, list[types.Part]] = {}
        self._last_words = ""

    def take(self, event: types.StreamResponse) -> None:
        self.has_begun = True
        if event.HasField("message"):  # an answer that needed no task
            done = TaskState.TASK_STATE_COMPLETED
            self.status = types.TaskStatus(state=done, message=event.message)
        elif event.HasField("task"):
            self.id = event.task.id
            if event.task.status != self._before.status:  # else it has yet to read our reply
                self.status = event.task.status
            new = [each for each in event.task.artifacts if each not in self._before.artifacts]
            self._artifacts = {each.artifact_id: list(each.parts) for each in new}
        elif event.HasField("status_update"):
            self.id, self.status = event.status_update.task_id, event.status_update.status
        elif event.HasField("artifact_update"):
            self.id = event.artifact_update.task_id
            self._add(event.artifact_update.artifact, event.artifact_update.append)
        self._last_words = _text(_apart(self.status.message.parts)) or self._last_words

    def _add(self, artifact: types.Artifact, append: bool) -> None:
        id, parts = artifact.artifact_id, _apart(artifact.parts)
        is_first = next(iter(self._artifacts), id) == id
        is_more = append or id not in self._artifacts
        if self._on_text and is_first and is_more and not unstorable(text := _text(parts)):
            self._on_text(text)
        self._artifacts[id] = [*(self._artifacts.get(id, []) if append else []), *parts]

    def result(self, request: ForeignRequest) -> Result:
        status, silent = _ENDINGS[self.status.state]
        groups = [*self._artifacts.values(), _apart(self.status.message.parts)]
        texts = [] if status == "failed" else map(_text, groups)  # an error is not for users
        found = [each for parts in groups for each in get_data_parts(parts)]
        data = found[0] if len(found) == 1 else found or None
        words = "\n\n".join(dict.fromkeys(filter(None, texts)))
        if not words and data is None and status == "ok":
            words = self._last_words
        if not words:
            is_told = data is not None and status != "failed"
            words = compact(data) if is_told else f"{request.task.expert} {silent}"
        if status == "needs_input":
            return request.question(words, [self.id])
        return Result.of(request.task, status, words, data=data if status == "ok" else None)


def _apart(parts: Sequence[types.Part]) -> list[types.Part]:
    """Texts that come together are lines. In a task's artifact they may be a stream's pieces."""
    lines = types.Part(text="\n".join(get_text_parts(parts)))
    return [lines, *(each for each in parts if not each.HasField("text"))]


def _is_busy(error: BaseException | None) -> bool:
    return isinstance(error, httpx.HTTPStatusError) and error.response.status_code in _BUSY


def _text(parts: Sequence[types.Part]) -> str:
    """A file is named, since a result cannot carry it."""
    files = [each for each in parts if each.WhichOneof("content") in ("raw", "url")]
    named = (f"\n(A file: {each.url or each.filename or each.media_type})" for each in files)
    return "".join([*get_text_parts(parts), *named])


@contextmanager
def _as_http_errors() -> Iterator[None]:
    """The SDK wraps the errors by which a `Link` tells what may have run."""
    try:
        yield
    except A2AError as error:
        if isinstance(error.__cause__, httpx.HTTPError | ValueError):
            raise error.__cause__ from None
        raise
