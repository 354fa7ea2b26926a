"""Passing on a model's words as it writes them, and nothing else of what it writes."""

import asyncio
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from langchain_core.exceptions import ModelError, ModelRefusalError
from langchain_core.messages import AIMessage, AIMessageChunk
from langgraph.pregel import Pregel
from langgraph.types import GraphOutput

from bulkheads.contract.caps import RETRACTION, OnText
from bulkheads.models.replies import check_ending
from bulkheads.models.thinking import CLOSES, OPENS, after_opened_thought, has_unopened_thought
from bulkheads.models.trust import Source
from bulkheads.models.written_calls import MARK, has_call

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware

HOLD_SECONDS = 0.3
"""Words wait this long at first, since a tool call may follow them, as after "Let me look"."""
_BROKEN_OFF = " …"
_NOT_PROSE = ("{", "[", "```", "<")
"""How a plan in JSON, a structured reply or reasoning in tags begins."""
_TAG_CHARS = 12
_UNSURE = re.compile(
    rf"{OPENS}|{CLOSES}|(?i:{MARK})|\{{\s*(?:[\"']|\w*\s*(?::|\Z))"
    r"|(?:</?[\w|｜▁:]{0,30}|<invoke \w*|\[/?[A-Z_]{0,12}|\bto=\w*|`{1,3}|```\w*\s*)\Z"
)
"""A tag or JSON, or what may become one."""
_MAY_BE_CALL = re.compile(r"^ *(?:\[?[a-z_][\w.]*!?(?:\(|\Z)|<\w+>)", re.ASCII | re.MULTILINE)
_CACHING = [f"{each}PromptCachingMiddleware" for each in ("Anthropic", "Bedrock", "OpenAI")]
_AFTER_THE_MODEL = ("wrap_model_call", "after_model", "after_agent")


@dataclass
class _Call:
    """One reply of a model, as far as it has come."""

    id: str | None = None
    is_trusted: bool = False
    text: str = ""
    held: list[str] = field(default_factory=list)
    sent: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    is_due: bool = False
    """Whether it has waited for `HOLD_SECONDS`."""
    calls_tools: bool = False
    has_ended: bool = False


class Tokens:
    """Takes the chunks of one model call after another."""

    def __init__(
        self, on_text: OnText, trusted: Collection[Source], *, may_be_plan: bool = False
    ) -> None:
        self._on_text, self._trusted, self._may_be_plan = on_text, trusted, may_be_plan
        self._call = _Call()
        self._has_spoken = False
        self._timer: asyncio.TimerHandle | None = None

    def feed(self, chunk: AIMessageChunk, source: Source) -> None:
        text = str(chunk.text)
        if (text or chunk.tool_call_chunks) and chunk.id != self._call.id:
            self._leave_call(broken_off=_BROKEN_OFF)
            self._call = _Call(chunk.id, source in self._trusted)
        call = self._call
        call.metadata |= chunk.response_metadata
        call.has_ended |= chunk.chunk_position == "last"
        call.calls_tools |= bool(chunk.tool_call_chunks)
        call.text += text
        if not (text and call.is_trusted):
            return
        call.held.append(text)
        if not call.sent and re.search(CLOSES, call.text[-len(text) - _TAG_CHARS :]):
            words = after_opened_thought(call.text)
            if words is not None:
                call.held, call.is_due = [words], False
                self._stop_timer()
        if call.is_due:
            self._release()
        elif not self._timer and call.held[-1].strip():
            self._timer = asyncio.get_running_loop().call_later(HOLD_SECONDS, self._release)

    def end(self, answer: str) -> None:
        """Stop. If any words were passed on, those that the answer still lacks follow them."""
        call, answer = self._call, answer.strip()
        if answer and (call.sent + "".join(call.held)).strip() == answer:
            self._release()
        if answer and answer.startswith(call.sent.rstrip()):
            self._stop_timer()
        else:
            self._leave_call()
        rest = answer[len(self._call.sent) :]
        if rest and self._has_spoken and not self._may_be_plan:
            self._send(rest)

    def _leave_call(self, broken_off: str = "") -> None:
        """Its words are not the answer. Those before a tool call, or before a fault, may stay."""
        call, self._call = self._call, _Call()
        self._stop_timer()
        if has_thought := has_unopened_thought(call.text):
            self._trusted = ()
        if not call.sent:
            return
        call.calls_tools |= has_call(call.text)
        is_whole, is_refused = call.has_ended, False
        try:
            check_ending(AIMessage("", response_metadata=call.metadata))
        except ModelError as error:
            is_whole, is_refused = False, isinstance(error, ModelRefusalError)
        if is_refused or has_thought or (is_whole and not call.calls_tools):
            self._on_text(RETRACTION)
            self._has_spoken = False
        elif broken_off and not call.calls_tools:
            self._on_text(broken_off)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _release(self) -> None:
        """Send the held text, unless it may hold a thought, JSON or a tool call."""
        call = self._call
        call.is_due, text = True, "".join(call.held)
        if call.calls_tools or (not call.sent and text.lstrip().startswith(_NOT_PROSE)):
            return
        if _UNSURE.search(text) or _MAY_BE_CALL.search(call.sent.rpartition("\n")[2] + text):
            return
        for each in call.held:
            if piece := each if call.sent else each.lstrip():
                self._send(piece)
        call.held = []

    def _send(self, text: str) -> None:
        self._on_text("\n\n" + text if self._has_spoken and not self._call.sent else text)
        self._call.sent += text
        self._has_spoken = True


def leaves_replies_alone(middleware: "AgentMiddleware[Any, Any]") -> bool:
    """Whether it has no hook that could change or stop a reply, which a stream would pass by."""
    from langchain.agents.middleware import AgentMiddleware, PIIMiddleware  # slow to import

    if type(middleware) is PIIMiddleware:
        return not middleware.apply_to_output
    if type(middleware).__name__ in _CACHING:
        return True
    hooks = [f"{a}{hook}" for a in ("", "a") for hook in _AFTER_THE_MODEL]
    return all(getattr(type(middleware), each) is getattr(AgentMiddleware, each) for each in hooks)


async def invoke(
    graph: Pregel[Any, Any, Any, Any],
    start: Any,
    config: Any,
    tokens: Tokens | None,
    nodes: Collection[str],
    context: Any = None,
    *,
    only_alone: bool = False,
) -> GraphOutput[Any]:
    """Run a graph, and give `tokens` what the models in the nodes with these paths write.

    With `only_alone`, a node that runs beside another is left out: either may have the last word.
    """
    if tokens is None or not nodes:  # the model is then not asked to stream
        return await graph.ainvoke(start, config, context=context, version="v2")
    value, interrupts = None, []
    steps = _Steps()
    modes: Any = ["messages", "values", "tasks"] if only_alone else ["messages", "values"]
    parts: Any = graph.astream(
        start,
        config,
        context=context,
        stream_mode=modes,
        output_keys=graph.output_channels,
        subgraphs=True,
        version="v2",
    )
    async for part in parts:
        if part["type"] == "messages":
            chunk, source = part["data"][0], Source.of(part["data"][1])
            is_answer = source.path in nodes and steps.is_alone(part["ns"])
            if isinstance(chunk, AIMessageChunk) and is_answer:
                tokens.feed(chunk, source)
        elif part["type"] == "tasks":
            steps.note(part["ns"], has_ended="result" in part["data"])
        elif not part["ns"]:
            value = part["data"]
            interrupts += part["interrupts"]
    return GraphOutput(value=value, interrupts=tuple(interrupts))


class _Steps:
    """Whether the latest step of a graph, and of each subgraph, has more than one task."""

    def __init__(self) -> None:
        self._running: Counter[tuple[str, ...]] = Counter()
        self._is_parallel: dict[tuple[str, ...], bool] = {}

    def note(self, graph: tuple[str, ...], *, has_ended: bool) -> None:
        self._running[graph] += -1 if has_ended else 1
        if not has_ended:
            self._is_parallel[graph] = self._running[graph] > 1

    def is_alone(self, graph: tuple[str, ...]) -> bool:
        return not any(self._is_parallel.get(graph[:n]) for n in range(len(graph) + 1))
