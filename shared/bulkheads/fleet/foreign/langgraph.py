"""Any deployment of a graph with `messages`, over langgraph-sdk. Each task gets a thread."""

from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import httpx
from langchain_core.exceptions import ModelError
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langgraph.types import Interrupt
from langgraph_sdk.errors import NotFoundError, PermissionDeniedError
from pydantic import TypeAdapter, ValidationError

from bulkheads.contract import Operation, Proposal, Result, Status, Task, fingerprint, interrupts
from bulkheads.contract.caps import cut
from bulkheads.contract.interrupts import InterruptJson, ToolCall
from bulkheads.contract.task import GONE
from bulkheads.contract.values import unstorable
from bulkheads.errors import NeedsInput, Refused
from bulkheads.fleet.foreign.agent import ASK, ForeignAgent, ForeignRequest
from bulkheads.fleet.sdk import ReplyTooLarge, WrongServer, naming_wrong_server
from bulkheads.fleet.transport import Principal
from bulkheads.manifest import Manifest
from bulkheads.models import last_message, replies
from bulkheads.models.errors import is_declined, name_of, reason
from bulkheads.models.streaming import Tokens
from bulkheads.models.trust import ModelTrust, Source

_CALLS = TypeAdapter(list[ToolCall])
_RUN_TOOLS = Operation(
    name="run_tools",
    description="Run tool calls that wait for approval.",
    kind="write",
    scope="",
    parameters={},
)
_SPOKEN = ("ok", "needs_input")
_STREAM_KEY = "bulkheads_stream"
"""In a graph's metadata, the nodes that may stream. No server shows what checks a model's words."""


class _Pause(NamedTuple):
    thread: str
    place: str = ""
    done: str = ""
    """The tool calls that were approved on the way here."""

    def telling(self, text: str) -> str:
        return interrupts.with_done(text, [self.done] if self.done else [])


class LangGraphAgent(ForeignAgent):
    _operations = (ASK, _RUN_TOOLS)

    def __init__(self, name: str, manifest: Manifest, credential: str | None) -> None:
        super().__init__(name, manifest, credential)
        self._trust = ModelTrust()

    async def _check(self) -> None:
        graph = self.manifest.graph
        # A server may let us run its graph, and not let us look at its assistants.
        with naming_wrong_server(self._expected), suppress(PermissionDeniedError):
            if not await self.client.assistants.search(graph_id=graph, limit=1):
                raise WrongServer(f"It answers, but has no graph {graph!r}.")

    @property
    def _expected(self) -> str:
        return f"LangGraph server with a graph {self.manifest.graph!r}"

    async def _start(self, request: ForeignRequest, message: str) -> Result:
        with naming_wrong_server(self._expected):
            thread = (await self.client.threads.create())["thread_id"]
        given = {"messages": [{"role": "user", "content": message}]}
        return await self._run(request, _Pause(thread), input=given)

    async def _reply(self, request: ForeignRequest, pause: list[str], reply: str) -> Result | None:
        at = _Pause(*pause)
        asked, last = await self._still_asked(at)
        if not asked or interrupts.actions(asked):  # words approve nothing
            return None
        try:
            value = interrupts.answer(asked[0], reply)
        except NeedsInput as again:
            return request.question(str(again), pause)
        return await self._run(request, at, last, command={"resume": {asked[0]["id"]: value}})

    async def _decide(self, request: ForeignRequest, pause: list[str]) -> Result:
        task, approval, at = request.task, request.approval, _Pause(*pause)
        asked, last = await self._still_asked(at)
        if not interrupts.actions(asked):
            if approval:  # another copy of this approval may have moved it on
                why = f"{task.expert} no longer waits for that, and I cannot tell if it was done."
                return Result.of(task, "unknown", why)
            return Result.of(task, "refused", GONE)
        try:
            calls = _CALLS.validate_python(task.arguments.get("calls"))
            resume = interrupts.decisions(asked, calls)
        except (ValidationError, Refused) as error:
            why = str(error) if isinstance(error, Refused) else "`calls` must list tool calls."
            return Result.of(task, "refused", why)
        proposed = _proposal(request, at, asked, calls, last)
        if approval is None or approval.digest != proposed.proposals[0].digest:
            return proposed
        done = "\n\n".join(filter(None, [at.done, cut(interrupts.effect(asked, calls), 200)]))
        return await self._run(request, at._replace(done=done), last, command={"resume": resume})

    async def withdraw(self, key: str, task: Task, who: Principal) -> None:
        if pause := ForeignRequest(task, who.user, key).pause(task.arguments.get("thread")):
            self._afterwards(partial(self.client.threads.delete, _Pause(*pause).thread))

    async def _still_asked(self, at: _Pause) -> tuple[list[InterruptJson], BaseMessage | None]:
        """What its thread waits for and its last message, if it has not moved since that pause."""
        with suppress(NotFoundError):
            state = await self.client.threads.get_state(at.thread, subgraphs=True)
            if _place(state) == at.place:
                return _asked(state), _last_message(state)
        return [], None

    async def _run(
        self, request: ForeignRequest, at: _Pause, old: BaseMessage | None = None, **start: Any
    ) -> Result:
        thread = at.thread
        tokens = Tokens(request.on_text, self._trust.trusted()) if request.on_text else None
        source = Source()
        run: dict[str, str] = {}
        result = None
        try:
            # A long run's stream may pass the cap, though its result does not.
            with naming_wrong_server(self._expected, or_garbled=False), suppress(ReplyTooLarge):
                async for part in self.client.runs.stream(
                    thread,
                    self.manifest.graph,
                    stream_mode=["messages-tuple"] if tokens else ["updates"],
                    on_disconnect="continue",
                    multitask_strategy="reject",
                    on_run_created=lambda made: run.update(id=made["run_id"]),
                    **start,
                ):
                    if tokens and part.event == "messages" and (chunk := _chunk(*part.data)):
                        source = Source.of(part.data[1])
                        tokens.feed(chunk, source)
            try:  # a stream can end before its run
                await self.client.runs.join(thread, run["id"])
                state = await self.client.threads.get_state(thread, subgraphs=True)
            except httpx.HTTPError as error:  # even a refused connection: the run has been made
                raise httpx.ReadError("The run's result was lost.") from error
            if isinstance(last := last_message.if_new(_last_message(state), old), AIMessage):
                self._trust.note(source, last)
            result = _outcome(request, at, state, old)
            return result
        finally:
            if tokens:
                tokens.end(result.answer if result and result.status in _SPOKEN else "")
            is_paused = result and result.status in ("needs_input", "needs_approval")
            if not is_paused and (run or "input" in start):  # else its pause is still there
                self._afterwards(partial(self._end, thread, None if result else run.get("id")))

    async def _end(self, thread: str, unfinished_run: str | None) -> None:
        if unfinished_run:
            with suppress(httpx.HTTPStatusError):  # it has just ended
                await self.client.runs.cancel(thread, unfinished_run, wait=True)
        await self.client.threads.delete(thread)


def _chunk(given: Any, metadata: Any) -> AIMessageChunk | None:
    """A piece of a model's reply, if the graph's author lets its node stream."""
    nodes = metadata.get(_STREAM_KEY)
    is_named = isinstance(nodes, list) and metadata.get("langgraph_node") in nodes
    if not is_named or given.get("type") != "AIMessageChunk" or unstorable(given.get("content")):
        return None
    kept = ("id", "content", "tool_call_chunks", "response_metadata", "chunk_position")
    return AIMessageChunk(**{key: given[key] for key in kept if key in given})


def _place(state: Any) -> str:
    """A node that asks twice stays at one checkpoint, so what it asks counts too."""
    return fingerprint(state["checkpoint"]["checkpoint_id"], _asked(state))[:16]


def _asked(state: Any) -> list[InterruptJson]:
    waiting = [task for task in state["tasks"] if not task.get("result")]
    return interrupts.first_to_answer(
        [
            Interrupt(each["value"], id=each["id"], response_schema=each.get("response_schema"))
            for task in waiting
            for each in task["interrupts"] or ()
        ]
    )


def _last_message(state: Any) -> BaseMessage | None:
    """A subgraph's messages reach its parent only when it ends."""
    inner = (task.get("state") for task in state["tasks"] if task["interrupts"])
    paused = next((each for each in inner if each and "values" in each), None)
    return (paused and _last_message(paused)) or last_message.of(state["values"])


def _outcome(
    request: ForeignRequest, before: _Pause, state: Any, old: BaseMessage | None
) -> Result:
    task, why, fault = request.task, "ran into a problem", None
    try:
        if result := _said(request, before, state, old):
            return result
    except ModelError as error:
        why, fault = f"could not finish because {reason(error)}", name_of(error)
        if is_declined(error) and not before.place:
            return Result.of(task, "refused", f"{task.expert} {why}.", error=fault)
    if before.place:
        why += ". It may have done part of the work"
    status: Status = "unknown" if before.place else "failed"
    return Result.of(task, status, f"{task.expert} {why}.", error=fault)


def _said(
    request: ForeignRequest, before: _Pause, state: Any, old: BaseMessage | None
) -> Result | None:
    """Its answer, question or proposal. None if its run has broken."""
    at, last, asked = before._replace(place=_place(state)), _last_message(state), _asked(state)
    if any(each.get("error") for each in state["tasks"]) or (state["next"] and not asked):
        return None
    if isinstance(new := last_message.if_new(last, old), AIMessage):
        replies.check_finished(new)
    if waiting := interrupts.actions(asked):
        return _proposal(request, at, asked, _CALLS.validate_python(waiting), last)
    if asked:
        draft = last_message.draft(last, old, is_approval=False)
        question = interrupts.after(draft, interrupts.question(asked[0]))
        return request.question(at.telling(question), list(at))
    data = last_message.field(state["values"], "structured_response")
    words, data = last_message.answer(last, old, data, has_resumed=bool(before.place))
    laid_out = last_message.is_only_data(words, data)
    return Result.of(request.task, "ok", words, data=data, laid_out=laid_out)


def _proposal(
    request: ForeignRequest,
    at: _Pause,
    asked: list[InterruptJson],
    calls: list[ToolCall],
    last: BaseMessage | None,
) -> Result:
    draft = last_message.draft(last, None, is_approval=True)
    effect = at.telling(interrupts.after(draft, interrupts.effect(asked, calls)))
    arguments = {"thread": request.ticket(list(at)), "calls": _CALLS.dump_python(calls)}
    proposal = Proposal(
        operation="run_tools",
        arguments=arguments,
        effect=effect,
        digest=fingerprint(arguments, effect),
        key=fingerprint(at.thread, at.place),
    )
    return Result.of(request.task, "needs_approval", effect, proposals=[proposal])
