"""The one way in which the kit calls a model: as a LangChain agent, so that middleware applies."""

import json
import logging
import random
import sys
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
from bulkheads.models.meter import Meter
from bulkheads.models.quirks import Quirk, adapt, shown_by
from bulkheads.models.streaming import Tokens, invoke, leaves_replies_alone
from bulkheads.models.thinking import without_thinking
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
    _quirks: dict[str, set[Quirk]] = field(default_factory=dict, init=False)
    """By the name of the model, since middleware may choose another."""
    _trust: ModelTrust = field(default_factory=ModelTrust, init=False)

    def __post_init__(self) -> None:
        self.middleware = [*self.middleware, *_cache_marks(self.middleware)]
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
        own = _Call(meter, self._quirks, is_done, repairs=True)
        return str((await self._run(system, messages, tools, own, on_text)).text)

    async def ask_once(
        self,
        meter: Meter,
        system: str,
        messages: Sequence[BaseMessage],
        *,
        tools: Sequence[dict[str, Any]] = (),
        response_format: dict[str, Any] | None = None,
        on_text: OnText | None = None,
    ) -> AIMessage:
        """As `ask`, but return the first reply, whose tool calls are the caller's to carry out.

        `response_format` is OpenAI's parameter of that name. No other provider is sent it.
        """
        own = _Call(meter, self._quirks, response_format=response_format)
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
    known: dict[str, set[Quirk]]
    is_done: Callable[[], object] = lambda: False
    response_format: dict[str, Any] | None = None
    repairs: bool = False
    chat: BaseChatModel | None = None
    is_sealed: bool = False
    streamed: replies.StreamedCalls = field(default_factory=replies.StreamedCalls)

    async def make(self, request: ModelRequest[Any], handler: Handler) -> AIMessage:
        if self.is_done():
            return AIMessage("")
        if self.chat and _name(request.model) != _name(self.chat):
            self.meter.note_other_model()
        request = request.override(**roles.restore(request.system_message, request.messages))
        reply = await self._retried(request, handler)
        if self.repairs and (fault := replies.fault(reply)):
            told = [*request.messages, HumanMessage(fault.advice)]
            reply = await self._retried(request.override(messages=told), handler)
            if fault := replies.fault(reply):
                raise fault
        return reply

    async def _retried(self, request: ModelRequest[Any], handler: Handler) -> AIMessage:
        retrying = AsyncRetrying(
            retry=retry_if_exception(_is_worth_retrying),
            stop=stop_after_attempt(_ATTEMPTS),
            wait=_pause,
            reraise=True,
        )
        before = self.meter.usage
        provider = type(request.model).__module__.partition(".")[0].removeprefix("langchain_")
        with telemetry.model_span(provider, _name(request.model)) as span:
            reply: AIMessage = await retrying(self._adapted, request, handler)
            telemetry.note_tokens(span, before, self.meter.usage)
        return reply

    async def _adapted(self, request: ModelRequest[Any], handler: Handler) -> AIMessage:
        """Meet each refusal of the request's form. What has led to a reply is kept."""
        known = self.known.setdefault(_name(request.model), set())
        tried = set(known)
        while True:
            try:
                reply = await self._once(adapt(request, tried, self.response_format), handler)
            except ModelError as error:
                if (quirk := shown_by(error, tried)) is None:
                    raise
                logger.warning("Asking again %s.", quirk.remedy)
                tried.add(quirk)
            else:
                known |= tried
                return reply

    async def _once(self, request: ModelRequest[Any], handler: Handler) -> AIMessage:
        try:
            reply = (await handler(request)).result[-1]
            assert isinstance(reply, AIMessage)
            replies.check_ending(reply)
        except Exception as error:
            why = describe(error, request.model, quoting=not self.is_sealed)
            logger.warning("A model call failed: %s", why)
            if isinstance(error, ModelError):
                raise
            raise errors.from_provider(error) from error
        return self.streamed.unmended(reply)


def _name(model: BaseChatModel) -> str:
    return str(getattr(model, "model_name", None) or getattr(model, "model", type(model).__name__))


def _cache_marks(given: Sequence[AgentMiddleware[Any, Any]]) -> list[AgentMiddleware[Any, Any]]:
    """Anthropic caches only what is marked. Our notes follow the mark on the system prompt."""
    if "langchain_anthropic" not in sys.modules:
        return []
    from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware as Marks

    is_marked = any(isinstance(each, Marks) for each in given)
    return [] if is_marked else [Marks(unsupported_model_behavior="ignore")]


def _is_worth_retrying(error: BaseException) -> bool:
    return errors.is_passing(error) and (errors.retry_after(error) or 0) <= _LONGEST_WAIT_SECONDS


def _pause(tries: RetryCallState) -> float:
    asked = errors.retry_after(tries.outcome.exception() if tries.outcome else None)
    return random.uniform(0.25, 0.5) * 2.0 ** (tries.attempt_number - 1) if asked is None else asked
