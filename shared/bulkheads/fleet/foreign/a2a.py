"""An agent that speaks A2A, over a2a-sdk. Each task of ours is a new task of its own."""

import asyncio
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx
from a2a import types
from a2a.client import (
    A2ACardResolver,
    AgentCardResolutionError,
    Client,
    ClientConfig,
    create_client,
)
from a2a.types import TaskState
from a2a.utils.errors import A2AError, TaskNotFoundError

from bulkheads.contract import Result, Status, Task, fingerprint
from bulkheads.contract.caps import OnText, cut
from bulkheads.contract.effects import in_lines
from bulkheads.contract.values import unstorable
from bulkheads.fleet.foreign.a2a_parts import (
    Confirmation,
    as_lines,
    confirmations,
    data_of,
    output_of,
    question_of,
    reply_to,
    shown,
    text_of,
)
from bulkheads.fleet.foreign.agent import ForeignAgent, ForeignRequest, Pause
from bulkheads.fleet.sdk import naming_wrong_server
from bulkheads.fleet.transport import Principal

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
        seen = _Progress(types.Task(), request.on_text)
        await self._send(await self._connect(), [types.Part(text=message)], seen)
        return seen.result(request)

    async def _reply(self, request: ForeignRequest, pause: list[str], reply: str) -> Result | None:
        client, at = await self._connect(), Pause(*pause)
        task = await _waiting(client, at)
        if task is None or _to_confirm(task.status):  # words approve nothing
            return None
        seen = _Progress(task, request.on_text)
        await self._send(client, reply_to(task.status.message.parts, reply), seen)
        return seen.result(request, at.done)

    async def _decide(self, request: ForeignRequest, pause: list[str]) -> Result:
        client, at = await self._connect(), Pause(*pause)
        task = await _waiting(client, at)
        if not (task and (asked := _to_confirm(task.status)) and _place(asked) == at.place):
            return request.too_late()
        proposed = _proposal(request, at, asked)
        (proposal,) = proposed.proposals
        if request.task.arguments.get("calls") != proposal.arguments["calls"]:
            why = "That can be approved or rejected, but not changed. Please ask again."
            return Result.of(request.task, "refused", why)
        if request.approval is None or request.approval.digest != proposal.digest:
            return proposed
        seen = _Progress(task, request.on_text)
        await self._send(client, [each.answer(confirmed=True) for each in asked], seen)
        done = "\n\n".join(filter(None, [at.done, cut(_effect(asked), 200)]))
        return seen.result(request, done)

    async def withdraw(self, key: str, task: Task, who: Principal) -> None:
        if pause := ForeignRequest(task, who.user, key).pause(task.arguments.get("thread")):
            self._afterwards(partial(self._reject, Pause(*pause)))

    async def _reject(self, at: Pause) -> None:
        client = await self._connect()
        task = await _waiting(client, at)
        if task and (asked := _to_confirm(task.status)) and _place(asked) == at.place:
            seen = _Progress(task, None)
            await self._send(client, [each.answer(confirmed=False) for each in asked], seen)
            if seen.status.state == TaskState.TASK_STATE_INPUT_REQUIRED:  # nobody will answer
                await client.cancel_task(types.CancelTaskRequest(id=seen.id))

    async def _connect(self) -> Client:
        """The card is read for each task, so that the agent may change between two."""
        http, own = self.client.http.client, httpx.URL(self.manifest.url)
        with naming_wrong_server("A2A agent"), _as_http_errors():
            card = await _card(A2ACardResolver(http, self.manifest.url))
            for interface in card.supported_interfaces:  # its card cannot send us elsewhere
                named = httpx.URL(interface.url)
                interface.url = str(own.copy_with(raw_path=named.raw_path))
                if interface.protocol_version.startswith("0.2"):  # its messages are those of 0.3
                    interface.protocol_version = "0.3"
            config = ClientConfig(
                httpx_client=http,
                # LangGraph's own /a2a streams its updates in a form that the SDK drops.
                streaming=not any("langgraph" in skill.tags for skill in card.skills),
                polling=not card.capabilities.streaming,  # or we would have no id to cancel
                accepted_output_modes=list(card.default_output_modes),  # 0.2 requires them
                supported_protocol_bindings=["JSONRPC", "HTTP+JSON"],
            )
            return await create_client(card, config)

    async def _send(self, client: Client, parts: list[types.Part], seen: "_Progress") -> None:
        """Send one message, and follow the task until it rests."""
        message = types.Message(
            message_id=str(uuid.uuid4()),
            role=types.Role.ROLE_USER,
            parts=parts,
            task_id=seen.before.id,
            context_id=seen.before.context_id,
        )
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


class _Progress:
    """A task as its events tell it, less what it had before our message."""

    def __init__(self, before: types.Task, on_text: OnText | None) -> None:
        self.id, self.status, self.has_begun = before.id, types.TaskStatus(), False
        self.before, self._on_text = before, on_text
        self._artifacts: dict[str, list[types.Part]] = {}
        self._last_words = ""
        self._output: Any = None

    def take(self, event: types.StreamResponse) -> None:
        self.has_begun = True
        if event.HasField("message"):  # an answer that needed no task
            done = TaskState.TASK_STATE_COMPLETED
            self.status = types.TaskStatus(state=done, message=event.message)
        elif event.HasField("task"):
            self.id = event.task.id
            if event.task.status != self.before.status:  # else it has yet to read our reply
                self.status = event.task.status
            new = [each for each in event.task.artifacts if each not in self.before.artifacts]
            self._artifacts = {each.artifact_id: shown(each.parts) for each in new}
        elif event.HasField("status_update"):
            self.id, self.status = event.status_update.task_id, event.status_update.status
            self._output = output_of(event.status_update) or self._output
        elif event.HasField("artifact_update"):
            self.id = event.artifact_update.task_id
            self._add(event.artifact_update.artifact, event.artifact_update.append)
        self._last_words = text_of(as_lines(self.status.message.parts)) or self._last_words

    def _add(self, artifact: types.Artifact, append: bool) -> None:
        id, parts = artifact.artifact_id, as_lines(artifact.parts)
        is_first = next(iter(self._artifacts), id) == id
        is_more = append or id not in self._artifacts
        if self._on_text and is_first and is_more and not unstorable(text := text_of(parts)):
            self._on_text(text)
        self._artifacts[id] = [*(self._artifacts.get(id, []) if append else []), *parts]

    def result(self, request: ForeignRequest, done: str = "") -> Result:
        """`done` names the tool calls that were approved on the way here."""
        task, (status, silent) = request.task, _ENDINGS[self.status.state]
        if asked := _to_confirm(self.status):
            return _proposal(request, Pause(self.id, _place(asked), done), asked)
        if done and status not in ("ok", "needs_input"):
            why = f"{task.expert} {silent} It may have done part of the work."
            return Result.of(task, "unknown", why)
        groups = [*self._artifacts.values(), as_lines(self.status.message.parts)]
        if status == "failed":  # an error is not for users
            groups = []
        found = [each for parts in groups for each in data_of(parts)]
        data = found[0] if len(found) == 1 else found or None
        texts = [*map(text_of, groups), question_of(self.status.message.parts)]
        words = "\n\n".join(dict.fromkeys(filter(None, texts)))
        if not words and data is None and status == "ok":
            output = self._output or self._last_words
            words, data = (output, None) if isinstance(output, str) else ("", output)
        words = words or (f"{task.expert} {silent}" if data is None else in_lines(data))
        if status == "needs_input":
            at = Pause(self.id, done=done)
            return request.question(at.telling(words), list(at))
        return Result.of(task, status, words, data=data if status == "ok" else None)


async def _card(resolver: A2ACardResolver) -> types.AgentCard:
    try:
        return await resolver.get_agent_card()
    except AgentCardResolutionError as error:
        if error.status_code != 404:
            raise
    return await resolver.get_agent_card("/.well-known/agent.json")  # where version 0.2 has it


async def _waiting(client: Client, at: Pause) -> types.Task | None:
    try:
        with _as_http_errors():
            task = await client.get_task(types.GetTaskRequest(id=at.thread, history_length=0))
    except TaskNotFoundError:
        return None
    return task if task.status.state == TaskState.TASK_STATE_INPUT_REQUIRED else None


def _to_confirm(status: types.TaskStatus) -> list[Confirmation]:
    is_waiting = status.state == TaskState.TASK_STATE_INPUT_REQUIRED
    return confirmations(status.message.parts) if is_waiting else []


def _place(asked: list[Confirmation]) -> str:
    return fingerprint([each.id for each in asked])[:16]


def _effect(asked: list[Confirmation]) -> str:
    return "\n\n".join(each.effect for each in asked)


def _proposal(request: ForeignRequest, at: Pause, asked: list[Confirmation]) -> Result:
    calls = [{"name": each.name, "args": each.args} for each in asked]
    return request.proposal(at, _effect(asked), calls)


def _is_busy(error: BaseException | None) -> bool:
    return isinstance(error, httpx.HTTPStatusError) and error.response.status_code in _BUSY


@contextmanager
def _as_http_errors() -> Iterator[None]:
    """The SDK wraps the errors by which a `Link` tells what may have run."""
    try:
        yield
    except A2AError as error:
        if isinstance(error.__cause__, httpx.HTTPError | ValueError):
            raise error.__cause__ from None
        raise
