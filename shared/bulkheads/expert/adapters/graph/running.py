"""A wrapped graph as two operations: `ask` starts or answers it, and `run_tools` approves it."""

import asyncio
import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import ParentCommand
from langgraph.pregel import Pregel
from langgraph.pregel.protocol import PregelProtocol
from langgraph.types import Command, StateSnapshot

from bulkheads.contract import Result, Task, fingerprint, interrupts
from bulkheads.contract.interrupts import ToolCall
from bulkheads.contract.task import GONE
from bulkheads.errors import BulkheadsError, Handoff, NeedsInput, Refused
from bulkheads.expert import typed
from bulkheads.expert.adapters.graph import threads
from bulkheads.expert.adapters.graph.context import default_context
from bulkheads.expert.adapters.graph.speakers import known_speakers, named_speakers
from bulkheads.expert.attempt import Attempt
from bulkheads.expert.call import Call, Reply
from bulkheads.expert.replies import LaidOut, as_reply
from bulkheads.expert.requests import request_in_words, request_message
from bulkheads.models import last_message
from bulkheads.models.detached import detached
from bulkheads.models.errors import NoAnswer, OutOfBudget
from bulkheads.models.streaming import Tokens, invoke
from bulkheads.models.tool_calls import WholeReplies
from bulkheads.models.trust import ModelTrust, TrustCallback

_PAUSED = "bulkheads_paused"
"""In an operation's data: the thread on which the graph now waits."""
_PASSED_ON = "bulkheads_passed_on"
"""In an operation's data: the task that the graph handed over after an approval."""


@dataclass(frozen=True)
class Wrapped:
    graph: Pregel[Any, Any, Any, Any]
    to_input: Callable[[Call, str], Any] | None
    to_context: Callable[[Call], Any] | None
    to_resume: Callable[[Any, str], Any] | None
    to_reply: Callable[[Any], Any] | None
    keep_seconds: float
    stream: Collection[str] | None
    _trust: ModelTrust = field(default_factory=ModelTrust, init=False)

    def __post_init__(self) -> None:
        if isinstance(self.graph, PregelProtocol) and not isinstance(self.graph, Pregel):
            raise BulkheadsError(
                "A deployed graph needs no wrapper. Give it a manifest with protocol = "
                '"langgraph", as "Foreign agents" in the manual\'s teams.md shows.'
            )
        if not isinstance(self.graph, Pregel):
            raise BulkheadsError("wrap() takes a compiled graph. Call .compile() on it first.")
        if self.to_input is None and "messages" not in self.graph.channels:
            raise BulkheadsError("The graph's state has no `messages`, so give wrap() `to_input`.")
        if self.graph.interrupt_before_nodes or self.graph.interrupt_after_nodes:
            raise BulkheadsError(
                "interrupt_before and interrupt_after ask the user nothing. Call interrupt() in "
                "the node, or use HumanInTheLoopMiddleware."
            )
        if stray := set(self.stream or ()) - self.graph.nodes.keys():
            raise BulkheadsError(
                f"`stream` must list nodes, and there is none named {min(stray)!r}."
            )

    @cached_property
    def _speakers(self) -> Collection[str]:
        if self.stream is not None:
            return named_speakers(self.graph, self.stream)
        return () if self.to_reply else known_speakers(self.graph)

    async def work(self, attempt: Attempt) -> Result:
        """Run any task of this expert, and turn a pause into its question or proposal."""
        task = attempt.task
        if attempt.caller.shadow:  # nothing tells us which of the graph's steps change something
            return Result.of(task, "skipped", "A wrapped graph runs no shadow task.")
        if task.reply_to and (thread := task.reply_to.thread_id):
            row = await threads.find(attempt.service.database, attempt.caller, thread)
            if row is None:  # the planner gets the message as a new request, unless it is sealed
                is_sealed = attempt.service.manifest.sealed
                return Result.of(task, "refused" if is_sealed else "handoff", GONE)
        arguments = task.arguments if task.operation else {"request": task.instruction}
        result = await typed.run_operation(attempt, task.operation or "ask", arguments)
        # A loop, because a repeated request finds its writes done, each with the pause after it.
        while result.status == "ok" and isinstance(result.data, dict) and _PAUSED in result.data:
            result = await self._pass_on(attempt, result.data[_PAUSED], result.answer)
        if isinstance(result.data, dict) and _PASSED_ON in result.data:
            passed = Task.model_validate(result.data[_PASSED_ON])
            return Result.of(task, "handoff", result.answer, handoff=passed)
        return result

    async def ask(self, call: Call, request: str) -> Reply:
        """Take a request in words."""
        attempt: Attempt = call._attempt
        earlier = attempt.task.reply_to
        if earlier and earlier.thread_id:
            return await self._answer(call, earlier.thread_id, request)
        text = request_in_words(attempt.task, request)
        if self.to_input:
            start = self.to_input(call, text)
        elif call.history or call.attachments:
            start = {"messages": [*call.history, await request_message(attempt.task, text)]}
        else:
            start = {"messages": [("user", text)]}
        origin = [attempt.task.request_key or uuid.uuid4().hex, attempt.task.occurrence]
        return await self._run(call, start, threads.new_saver(), origin)

    async def run_tools(self, call: Call, thread: str, calls: list[ToolCall]) -> Reply:
        """Run tool calls that wait for approval."""
        row = await threads.find(call.database, call._attempt.caller, thread)
        if row is None or row.checkpoints is None:
            raise Refused(GONE)
        resume = interrupts.decisions(row.asked["interrupts"], calls)
        effect = interrupts.effect(row.asked["interrupts"], calls)
        done = row.asked["done"]
        shown = interrupts.after(row.asked.get("draft", ""), effect)
        await call.confirm(interrupts.with_done(shown, done))
        if (saver := await threads.take(call.database, thread)) is None:
            raise Refused(GONE)
        try:
            return await self._run(call, Command(resume=resume), saver, thread, [*done, effect])
        except Handoff as handoff:  # the graph has ended, so the write is recorded as finished
            return Reply(str(handoff), {_PASSED_ON: handoff.task})

    async def _answer(self, call: Call, thread: str, reply: str) -> Reply:
        attempt: Attempt = call._attempt
        row = await threads.find(call.database, attempt.caller, thread)
        if row is None:
            raise Refused(GONE)
        if interrupts.actions(row.asked["interrupts"]):
            raise Refused("That waits for an approval, which a reply cannot give.")
        (asked,) = row.asked["interrupts"]
        try:
            if self.to_resume:
                value = self.to_resume(asked["value"], reply)
            else:
                value = interrupts.answer(asked, reply)
        except NeedsInput as again:
            return Reply(str(again), {_PAUSED: thread})
        attempt.in_doubt = True
        if (saver := await threads.take(call.database, thread)) is None:
            raise typed.InDoubt("That was answered before, and what followed is not run twice.")
        resume: Any = Command(resume={asked["id"]: value})
        return await self._run(call, resume, saver, thread, row.asked["done"])

    async def _run(
        self, call: Call, start: Any, saver: InMemorySaver, origin: Any, done: Any = ()
    ) -> Reply:
        attempt: Attempt = call._attempt
        # Its own thread id is the same across its pauses, and no other run's.
        saved = next(saver.list(None), None)
        own_id = saved.config["configurable"]["thread_id"] if saved else str(uuid.uuid4())
        config: Any = {
            "configurable": {"thread_id": own_id, "user_id": call.user},
            "callbacks": [TrustCallback(self._trust), attempt.meter, WholeReplies()],
        }
        context = self.to_context(call) if self.to_context else default_context(self.graph)
        store = attempt.store if self.graph.store is None else self.graph.store
        graph = self.graph.copy({"checkpointer": saver, "store": store})
        tokens = Tokens(attempt.on_text, self._trust.trusted()) if attempt.on_text else None
        nodes, answer = await asyncio.to_thread(lambda: self._speakers) if tokens else (), ""
        try:
            with detached():
                old = await _last_said(graph, config) if saved else last_message.of(start)
                output = await invoke(
                    graph, start, config, tokens, nodes, context, only_alone=self.stream is None
                )
                if attempt.meter.has_refused:  # the graph has caught the error, and gone on
                    raise OutOfBudget
                if not output.interrupts:
                    reply = self._reply(output.value, start, old, has_resumed=attempt.in_doubt)
                    answer = reply.answer
                    return reply
                # `to_reply` may be there to keep the graph's own words from the user.
                last = None if self.to_reply else await _last_said(graph, config)
            asked = interrupts.first_to_answer(output.interrupts, reads_inbox=not self.to_resume)
            calls = [[each["name"], each["args"]] for each in interrupts.actions(asked)]
            draft = last_message.draft(last, old, is_approval=bool(calls))
            answer = "" if calls else interrupts.after(draft, interrupts.question(asked[0]))
        except ParentCommand as error:  # it must not steer the graph that serves it
            raise RuntimeError("A wrapped graph has no parent. Raise Handoff instead.") from error
        finally:
            if tokens:
                tokens.end(answer)

        # A repeated request that comes to the same calls meets the same thread, and so its key.
        thread = fingerprint(attempt.caller.owner, origin, calls) if calls else uuid.uuid4().hex
        pause = {"interrupts": asked, "done": list(done), "draft": draft if calls else ""}
        await threads.keep(call.database, attempt.caller, thread, pause, saver, self.keep_seconds)
        return Reply("Done: " + "\n\n".join(done) if calls else answer, {_PAUSED: thread})

    def _reply(
        self, state: Any, start: Any, old: BaseMessage | None, *, has_resumed: bool
    ) -> Reply:
        if self.to_reply:
            return as_reply(self.to_reply(state))
        if (last := last_message.of(state)) is None:
            return _whole_state(state, start)
        data = _data(last_message.field(state, "structured_response"))
        words, data = last_message.answer(last, old, data, has_resumed=has_resumed)
        return (LaidOut if last_message.is_only_data(words, data) else Reply)(words, data)

    async def _pass_on(self, attempt: Attempt, thread: str, words: str) -> Result:
        row = await threads.find(attempt.service.database, attempt.caller, thread)
        if row is None:
            return Result.of(attempt.task, "ok" if attempt.caller.approval else "refused", GONE)
        if waiting := interrupts.actions(row.asked["interrupts"]):
            calls = [{"name": each["name"], "args": each["args"]} for each in waiting]
            task = attempt.task.model_copy(update={"request_key": thread, "occurrence": 0})
            caller = attempt.caller.model_copy(update={"approval": None})
            anew = Attempt(attempt.service, task, attempt.envelope, caller, attempt.meter)
            return await typed.run_operation(anew, "run_tools", {"thread": thread, "calls": calls})
        result = typed.ask(attempt, words)
        assert result.question
        result.question.thread_id = thread
        return result


async def _last_said(graph: Pregel[Any, Any, Any, Any], config: Any) -> BaseMessage | None:
    """The last message of a paused graph. A subgraph's reach its parent only when it ends."""
    state: Any = await graph.aget_state(config, subgraphs=True)
    last = None
    while isinstance(state, StateSnapshot):
        last = last_message.of(state.values) or last
        state = next((task.state for task in state.tasks if task.interrupts), None)
    return last


def _whole_state(state: Any, start: Any) -> Reply:
    """All of it is the data. The words leave out what the graph was only given."""
    data, given = _data(state), _data(start) if not isinstance(start, Command) else None
    if not (isinstance(data, dict) and isinstance(given, dict)):
        return as_reply(data)
    made = {key: each for key, each in data.items() if each != given.get(key)}
    if not made:
        raise NoAnswer
    return LaidOut(as_reply(made).answer, data)


def _data(value: Any) -> Any:
    """As an operation's data, unless it holds something that has no JSON form."""
    try:
        return as_reply(Reply("", value)).data
    except ValueError:
        return interrupts.as_json(value)
