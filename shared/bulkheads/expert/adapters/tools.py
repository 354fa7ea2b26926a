"""LangChain tools and plain functions as operations.

Each call runs in a `ToolNode`, as it did in its agent, so LangGraph injects what the tool asks for.
"""

import inspect
import json
import re
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolInvocationError
from langgraph.store.base import BaseStore
from langgraph.types import Command

from bulkheads.errors import BulkheadsError, Refused, explain
from bulkheads.expert.adapters.adopting import AdoptedTool, Effect
from bulkheads.expert.call import Call
from bulkheads.expert.operations import Handler, WrongArguments, in_threads
from bulkheads.models.detached import detached

_returned: ContextVar[list[Any]] = ContextVar("returned")
"""Takes what a tool's function returns, before LangChain turns it into text for a model."""
_NOT_FOR_PLANNERS = re.compile(r"^\s*(?:Returns|Yields|Raises):\s*$", re.MULTILINE)
"""Where a docstring has said all that a caller needs."""


class _Context(dict[str, str]):
    """The `runtime.context` of a tool whose author gives none. It has only `user_id`."""

    @property
    def user_id(self) -> str:
        return self["user_id"]


@dataclass(frozen=True)
class Tools:
    reads: Collection[str]
    read_scope: str
    write_scope: str
    user_argument: str | None
    effects: Mapping[str, Effect]
    refusals: tuple[type[Exception], ...]
    to_context: Callable[[Call], Any] | None
    examples: Mapping[str, Sequence[str]]

    def handlers(self, given: Iterable[BaseTool | Callable[..., Any]]) -> list[Handler]:
        tools = [_as_tool(each) for each in given]
        adopted = [self._adopt(tool) for tool in tools]
        names = [each.name for each in adopted]
        if stray := sorted({*self.reads, *self.effects, *self.examples} - set(names)):
            raise BulkheadsError(f"There is no tool {stray[0]!r}. There are: {', '.join(names)}.")
        if stray := sorted(self.effects.keys() & set(self.reads)):
            raise BulkheadsError(f"The tool {stray[0]!r} has an effect, but is listed in `reads`.")
        if self.user_argument and not any(each.user_argument for each in adopted):
            raise BulkheadsError(f"No tool has the argument {self.user_argument!r}.")
        return [self._handler(*each) for each in zip(tools, adopted, strict=True)]

    def _adopt(self, tool: BaseTool) -> AdoptedTool:
        is_read, schema = tool.name in self.reads, tool.tool_call_schema
        if tool.args_schema is None:  # LangChain makes up the argument of a tool that takes text
            schema = convert_to_openai_tool(tool)["function"]["parameters"]
        schema = dict(schema if isinstance(schema, dict) else schema.model_json_schema())  # type: ignore[union-attr]
        schema.pop("description", None)
        adopted = AdoptedTool(
            tool.name,
            _NOT_FOR_PLANNERS.split(tool.description)[0],
            schema,
            is_read,
            self.read_scope if is_read else self.write_scope,
            effect=self.effects.get(tool.name),
            examples=self.examples.get(tool.name, ()),
        )
        has_user = self.user_argument and adopted.takes(self.user_argument)
        return replace(adopted, user_argument=self.user_argument if has_user else None)

    def _handler(self, tool: BaseTool, adopted: AdoptedTool) -> Handler:
        node = ToolNode([_noting_its_return(tool)], handle_tool_errors=False)
        graph = StateGraph(MessagesState).add_node("tool", node).add_edge(START, "tool").compile()
        is_plain = isinstance(tool, StructuredTool) and tool.coroutine is None

        def start(call: Call, store: BaseStore, arguments: dict[str, Any]) -> Any:
            meter = call._attempt.meter
            asked = {"name": tool.name, "args": arguments, "id": call.key or uuid.uuid4().hex}
            config: Any = {"configurable": {"user_id": call.user}, "callbacks": [meter]}
            context: Any = self.to_context(call) if self.to_context else _Context(user_id=call.user)
            own = graph.copy({"store": store})
            given: Any = {"messages": [*call.history, AIMessage("", tool_calls=[asked])]}
            return (own.invoke if is_plain else own.ainvoke)(given, config, context=context)

        refusals: tuple[type[Exception], ...] = (ToolException, *self.refusals)
        invoke: Any = in_threads(start, tool.name) if is_plain else start

        async def run(call: Call, /, **arguments: Any) -> Any:
            await adopted.confirm(call, arguments)
            given = adopted.with_user(call, arguments)
            returned: list[Any] = []
            _returned.set(returned)
            try:
                with detached():
                    state = await invoke(call, store=call._attempt.store, arguments=given)
            except ToolInvocationError as error:
                if returned:  # the function itself raised it
                    raise
                raise WrongArguments(tool.name, f"{explain(error.source)}.") from None
            except refusals as error:
                raise Refused(str(error)) from None
            return _outcome(tool, state, returned)

        handler = adopted.handler(run)
        handler.operation.for_models = True
        return handler


def _as_tool(given: BaseTool | Callable[..., Any]) -> BaseTool:
    if isinstance(given, BaseTool):
        return given
    if not callable(given):
        raise BulkheadsError(f"tools() takes LangChain tools and functions, and not {given!r}.")
    if not inspect.getdoc(given):
        raise BulkheadsError(
            f"{getattr(given, '__name__', given)} needs a docstring: planners choose it by that."
        )
    function: Any = {"coroutine" if inspect.iscoroutinefunction(given) else "func": given}
    with suppress(ValueError):  # its docstring does not describe its arguments in Google's style
        return StructuredTool.from_function(**function, parse_docstring=True)
    return StructuredTool.from_function(**function)


def _noting_its_return(tool: BaseTool) -> BaseTool:
    """A copy of the tool that adds None to `_returned` as it begins, and then what it returns."""
    if not isinstance(tool, StructuredTool):
        return tool
    plain, coroutine = tool.func, tool.coroutine

    def note(value: Any) -> Any:
        _returned.get().append(value)
        return value

    def run(*given: Any, **named: Any) -> Any:
        assert plain
        note(None)
        return note(plain(*given, **named))

    async def arun(*given: Any, **named: Any) -> Any:
        assert coroutine
        note(None)
        return note(await coroutine(*given, **named))

    own = {"func": plain and wraps(plain)(run), "coroutine": coroutine and wraps(coroutine)(arun)}
    return tool.model_copy(update=own)


def _outcome(tool: BaseTool, state: dict[str, Any], returned: list[Any]) -> Any:
    """What the tool returned. Text that is a JSON object or list is taken as data."""
    message = state["messages"][-1]
    if state.get("__interrupt__"):
        raise TypeError(f"{tool.name} calls interrupt(), so give its whole agent to expert.wrap().")
    if not isinstance(message, ToolMessage):
        raise TypeError(f"{tool.name} returned a Command that holds no ToolMessage.")
    if message.status == "error":
        raise Refused(message.text)
    value = returned[-1] if len(returned) > 1 else message
    if isinstance(value, Command | ToolMessage) or tool.response_format != "content":
        value = str(message.text)
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return json.loads(value)
    return value
