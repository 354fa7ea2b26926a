"""A reply's tool calls as its model meant them, however its server has sent them."""

import json
import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolCall, ToolCallChunk
from langchain_core.messages.tool import invalid_tool_call, tool_call

from bulkheads.models.errors import BrokenCall
from bulkheads.models.replies import check_finished
from bulkheads.models.thinking import without_thinking
from bulkheads.models.written_calls import recovered


def runnable(reply: AIMessage, tools: Collection[str], earlier: Sequence[BaseMessage]) -> AIMessage:
    """With the calls that were left in its text, and with an id of its own for each call."""
    calls, content = reply.tool_calls, reply.content
    if not (calls or reply.invalid_tool_calls):
        content, calls = recovered(without_thinking(reply.text), tools)
    taken = {call["id"] for each in earlier for call in getattr(each, "tool_calls", ())}
    if (own := _with_ids(calls, taken)) == reply.tool_calls:
        return reply
    if isinstance(content, list):  # some clients keep each call here too, with its id
        content = [b for b in content if isinstance(b, str) or not {"call_id", "input"} & b.keys()]
    return reply.model_copy(update={"tool_calls": own, "content": content})


def _with_ids(calls: list[ToolCall], taken: set[str | None]) -> list[ToolCall]:
    own = []
    for call in calls:
        is_own = call["id"] and call["id"] not in taken
        own.append(call if is_own else call | {"id": uuid.uuid4().hex[:9]})  # as Mistral wants it
        taken.add(call["id"])
    return own


@dataclass
class _Streamed:
    id: str | None
    name: str
    args: str = ""

    def is_followed_by(self, piece: ToolCallChunk) -> bool:
        """Whether a piece at its index begins another call. Some servers name each piece."""
        if not (piece["name"] and self.name):
            return False
        if piece["name"] != self.name or (piece["id"] and self.id and piece["id"] != self.id):
            return True
        return _parsed(self.args) is not None and not (self.args == "{}" and piece["id"])

    def add(self, piece: ToolCallChunk) -> None:
        """Some servers send `{}` before the arguments, or after them."""
        self.id, self.name = self.id or piece["id"], self.name or piece["name"] or ""
        more = piece["args"] or ""
        if self.args == "{}" and more:
            self.args = more
        elif not (more == "{}" and _parsed(self.args) is not None):
            self.args += more


class StreamedCalls(BaseCallbackHandler):
    """Puts the latest reply's tool calls together from their pieces.

    LangChain joins all that have one index. It also mends their JSON, so that `{"dollars": 1`
    would pass for a whole call.
    """

    run_inline = True

    def __init__(self) -> None:
        self._pieces: list[ToolCallChunk] = []

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        self._pieces = []

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **_: Any) -> None:
        if isinstance(message := getattr(chunk, "message", None), AIMessageChunk):
            self._pieces += message.tool_call_chunks

    def applied_to(self, reply: AIMessage) -> AIMessage:
        if not self._pieces:
            return reply
        whole, broken = [], []
        for each in self._calls():
            if each.name and (args := _parsed(each.args or "{}")) is not None:
                whole.append(tool_call(name=each.name, args=args, id=each.id))
            else:
                broken.append(invalid_tool_call(name=each.name, args=each.args, id=each.id))
        update = {"tool_calls": [] if broken else whole, "invalid_tool_calls": broken}
        return reply.model_copy(update=update)

    def _calls(self) -> list[_Streamed]:
        at_index: dict[int | None, list[_Streamed]] = defaultdict(list)
        for piece in (each for each in self._pieces if each["name"] or each["args"] or each["id"]):
            calls = at_index[piece["index"]]
            if not calls or calls[-1].is_followed_by(piece):
                calls.append(_Streamed(piece["id"], piece["name"] or ""))
            calls[-1].add(piece)
        for calls in at_index.values():
            if len(calls) > 1 and calls[-1] == _Streamed(calls[-2].id, calls[-2].name):
                calls.pop()  # a last piece that only names its call again
        return [call for calls in at_index.values() for call in calls]


class WholeReplies(BaseCallbackHandler):
    """For a graph that is not ours, whose model streams because we listen.

    It stops the graph at a stream that broke off or at a broken call, and puts the others right.
    """

    raise_error = run_inline = True

    def __init__(self) -> None:
        self._calls: defaultdict[UUID, StreamedCalls] = defaultdict(StreamedCalls)
        self._never_finish: set[UUID] = set()

    def on_chat_model_start(self, serialized: Any, *_: Any, run_id: UUID, **__: Any) -> None:
        if (serialized or {}).get("kwargs", {}).get("require_finish_signal") is False:
            self._never_finish.add(run_id)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **more: Any) -> None:
        self._calls[run_id].on_llm_new_token(token, **more)

    def on_llm_end(self, response: Any, *, run_id: UUID, **_: Any) -> None:
        streamed = self._calls.pop(run_id, None)
        reply = streamed and getattr(response.generations[0][0], "message", None)
        if not (streamed and isinstance(reply, AIMessage)):
            return
        if (whole := streamed.applied_to(reply)).invalid_tool_calls:
            raise BrokenCall
        reply.tool_calls, reply.invalid_tool_calls = _with_ids(whole.tool_calls, set()), []
        if run_id not in self._never_finish:
            check_finished(reply)


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
