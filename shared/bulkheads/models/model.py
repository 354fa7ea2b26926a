"""The one way in which the kit calls a model: as a LangChain agent, so that middleware applies."""

import json
import logging
import random
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelRequest,
    ModelResponse,
    PIIDetectionError,
)
from langchain_core.exceptions import ModelError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.tools import BaseTool
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from bulkheads import telemetry
from bulkheads.contract.caps import OnText
from bulkheads.errors import BulkheadsError
from bulkheads.models import errors, replies, roles
from bulkheads.models.detached import detached
from bulkheads.models.details import describe
from bulkheads.models.forms import formed
from bulkheads.models.meter import Meter
from bulkheads.models.providers import model_name, provider_name
from bulkheads.models.streaming import Tokens, invoke, leaves_replies_alone
from bulkheads.models.thinking import without_thinking
from bulkheads.models.tool_calls import StreamedCalls, runnable
from bulkheads.models.traits import remedy, traits_of
from bulkheads.models.trust import ModelTrust, TrustCallback
from bulkheads.tracing import Graph

logger = logging.getLogger(__name__)

_ATTEMPTS = 3
_KEPT_AGENTS = 32
_LONGEST_WAIT_SECONDS = 10
_NO_INTERRUPTS = "Middleware cannot interrupt. To ask for approval, call `call.confirm` in a write."

Handler = Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]

_call: ContextVar["_Call"] = ContextVar("call")


@dataclass
class Model:
    chat: BaseChatModel
    middleware: Sequence[AgentMiddleware[Any, Any]] = ()
    is_sealed: bool = False
    """Whether to keep a provider's messages out of the log, since they may quote the prompt."""
    _trust: ModelTrust = field(default_factory=ModelTrust, init=False)

    def __post_init__(self) -> None:
        self.traits = traits_of(self.chat)
        if any(isinstance(each, HumanInTheLoopMiddleware) for each in self.middleware):
            raise BulkheadsError(_NO_INTERRUPTS)
        try:
            create_agent(self.chat, middleware=self.middleware)
        except (AssertionError, AttributeError, TypeError, ValueError) as error:
            raise BulkheadsError(f"`middleware` must list LangChain middleware. {error}") from None
        # Building an agent takes as long as running it, and most calls have one of a few prompts.
        self._kept_agent = lru_cache(_KEPT_AGENTS)(
            lambda system, schemas: self._agent(system, json.loads(schemas))
        )

    async def ask(
        self,
        meter: Meter,
        system: str,
        messages: Sequence[BaseMessage],
        *,
        tools: Sequence[BaseTool] = (),
        is_done: Callable[[], object] = lambda: False,
        on_text: OnText | None = None,
    ) -> str:
        """Let the model use its tools until it replies, and return that text. Raises `ModelError`.

        Args:
            system: The author's words and ours. What came from users belongs in `messages`.
            messages: A `SystemMessage` among them is added to `system` once middleware has seen it.
            is_done: Ends the work with no further model call, as soon as it returns true.
            on_text: Is given the reply as it is written, if the model is trusted and no
                middleware could change the reply.
        """
        own = _Call(meter, system, is_done, repairs=True)
        return str((await self._run(system, messages, tools, own, on_text)).text)

    async def ask_once(
        self,
        meter: Meter,
        system: str,
        messages: Sequence[BaseMessage],
        *,
        tools: Sequence[dict[str, Any]] = (),
        response_format: dict[str, Any] | None = None,
        shared: str = "",
        on_text: OnText | None = None,
    ) -> AIMessage:
        """As `ask`, but return the first reply, whose tool calls are the caller's to carry out.

        Args:
            response_format: OpenAI's parameter of that name.
            shared: The start of `system` that other conversations have too, if that is not all.
        """
        own = _Call(meter, shared or system, response_format=response_format)
        return await self._run(system, messages, tools, own, on_text)

    async def _run(
        self,
        system: str,
        messages: Sequence[BaseMessage],
        tools: Sequence[BaseTool | dict[str, Any]],
        own: "_Call",
        on_text: OnText | None,
    ) -> AIMessage:
        meter, own.chat, own.is_sealed = own.meter, self.chat, self.is_sealed
        if all(isinstance(each, dict) for each in tools):
            agent = self._kept_agent(system, json.dumps(tools))
        else:
            agent = self._agent(system, tools)
        # Each hook of a middleware is a step. There are enough for the budget to run out first.
        steps = (meter.budget + 5) * (2 + 2 * len(self.middleware))
        given: Any = {"messages": [roles.as_user_input(each) for each in messages]}
        # The meter comes last: when it raises, LangChain leaves later callbacks unawaited.
        callbacks = [own.streamed, TrustCallback(self._trust), meter]
        config: Any = {"recursion_limit": steps, "callbacks": callbacks}
        tokens, words = None, ""
        if on_text and all(map(leaves_replies_alone, self.middleware)):
            tokens = Tokens(on_text, self._trust.trusted(), may_be_plan=not own.repairs)
        outer = _call.set(own)
        try:
            with detached():
                output = await invoke(agent, given, config, tokens, ["model"])
            if output.interrupts:
                raise BulkheadsError(_NO_INTERRUPTS)
            last = output.value["messages"][-1]
            if not isinstance(last, AIMessage):
                return AIMessage("" if isinstance(last, HumanMessage) else last.text)
            words = without_thinking(last.text)
            return last.model_copy(update={"content": words})
        except PIIDetectionError as error:
            raise errors.Blocked(f"the request holds personal data ({error.pii_type})") from None
        finally:
            _call.reset(outer)
            if tokens:
                tokens.end(words)

    def _agent(self, system: str, tools: Sequence[BaseTool | dict[str, Any]]) -> Graph:
        middleware = [*self.middleware, _OwnMiddleware()]
        return create_agent(self.chat, tools, system_prompt=system, middleware=middleware)


class _OwnMiddleware(AgentMiddleware[Any, Any]):
    """It comes last, so a fallback model is retried and checked just as the first one is."""

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Handler
    ) -> ModelResponse[Any] | AIMessage:
        return await _call.get().make(request, handler)


@dataclass(eq=False)
class _Call:
    """What one `ask` brings to an agent that many may share."""

    meter: Meter
    shared: str
    is_done: Callable[[], object] = lambda: False
    response_format: dict[str, Any] | None = None
    repairs: bool = False
    chat: BaseChatModel | None = None
    is_sealed: bool = False
    streamed: StreamedCalls = field(default_factory=StreamedCalls)

    async def make(self, request: ModelRequest[Any], handler: Handler) -> AIMessage:
        if self.is_done():
            return AIMessage("")
        if self.chat and model_name(request.model) != model_name(self.chat):
            self.meter.note_other_model()
        reply = await self._retried(request, handler)
        tools = _tool_names(request)
        if self.repairs and (fault := replies.fault(reply, tools)):
            told = [*request.messages, HumanMessage(fault.advice)]
            reply = await self._retried(request.override(messages=told), handler)
            if again := replies.fault(reply, tools):
                raise again
            return roles.after_advice(fault.advice, reply)
        return reply

    async def _retried(self, request: ModelRequest[Any], handler: Handler) -> AIMessage:
        retrying = AsyncRetrying(
            retry=retry_if_exception(_is_worth_retrying),
            stop=stop_after_attempt(_ATTEMPTS),
            wait=_pause,
            reraise=True,
        )
        before, chat = self.meter.usage, request.model
        request = formed(request, self.shared, self.response_format)
        with telemetry.model_span(provider_name(chat), model_name(chat)) as span:
            reply: AIMessage = await retrying(self._once, request, handler)
            telemetry.note_tokens(span, before, self.meter.usage)
        return reply

    async def _once(self, request: ModelRequest[Any], handler: Handler) -> AIMessage:
        try:
            reply = (await handler(request)).result[-1]
            assert isinstance(reply, AIMessage)
            replies.check_ending(reply)
        except Exception as error:
            why = describe(error, request.model, quoting=not self.is_sealed)
            fix = remedy(error, request.model)
            logger.warning("A model call failed: %s%s", why, f" ({fix})" if fix else "")
            if isinstance(error, ModelError):
                raise
            raise errors.from_provider(error) from error
        reply = self.streamed.applied_to(reply)
        return runnable(reply, _tool_names(request), request.messages) if request.tools else reply


def _tool_names(request: ModelRequest[Any]) -> list[str]:
    return [
        each.name if isinstance(each, BaseTool) else each.get("function", each).get("name", "")
        for each in request.tools
    ]


def _is_worth_retrying(error: BaseException) -> bool:
    return errors.is_passing(error) and (errors.retry_after(error) or 0) <= _LONGEST_WAIT_SECONDS


def _pause(tries: RetryCallState) -> float:
    asked = errors.retry_after(tries.outcome.exception() if tries.outcome else None)
    return random.uniform(0.25, 0.5) * 2.0 ** (tries.attempt_number - 1) if asked is None else asked
