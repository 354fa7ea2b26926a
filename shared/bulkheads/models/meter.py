"""Every model call passes through a meter, which counts it, retries it and keeps its budget."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.utils import count_tokens_approximately

from bulkheads import telemetry
from bulkheads.contract import Usage
from bulkheads.errors import BulkheadsError
from bulkheads.settings import Settings

logger = logging.getLogger(__name__)

_ATTEMPTS = 3
_LONGEST_WAIT_SECONDS = 10


class ModelError(BulkheadsError):
    """The model gave no usable reply. The message is safe to show to a user."""


class Declined(ModelError):
    """The model is well, and will not take this request."""


class ContextTooLong(Declined):
    """Worth another try with less input."""


class OutOfBudget(ModelError):
    """The request has made all the model calls that it may."""


class Meter:
    def __init__(self, settings: Settings, budget: int) -> None:
        self.usage = Usage()
        self._settings = settings
        self.budget = budget

    async def call(
        self,
        send: Callable[[], Awaitable[AIMessage]],
        prompt: Sequence[BaseMessage],
        tools: list[Any] | None = None,
    ) -> AIMessage:
        """The whole reply of `send()`, or `ModelError`. `prompt` and `tools` serve estimates."""
        with telemetry.model_span(self._settings.model) as span:
            reply = await self._retrying(send)
            telemetry.note_tokens(span, *self.count(reply, prompt, tools))

        ending = reply.response_metadata.get("finish_reason")
        if ending == "length":
            raise ModelError("the model's reply was cut off at its length limit")
        if ending == "content_filter" or reply.additional_kwargs.get("refusal"):
            raise Declined("the model's content filter declined the request")
        return reply

    def begin(self) -> None:
        """Count a call that is about to be made, or raise `OutOfBudget`."""
        if self.usage.model_calls >= self.budget:
            raise OutOfBudget("the request's budget of model calls is used up")
        self.usage += Usage(model_calls=1)

    def count(
        self, reply: AIMessage, prompt: Sequence[BaseMessage], tools: list[Any] | None = None
    ) -> tuple[int, int]:
        """Count a call's input and output tokens, and return them."""
        if counts := reply.usage_metadata:
            tokens = counts["input_tokens"], counts["output_tokens"]
        else:
            tokens = (
                count_tokens_approximately(prompt, tools=tools),
                count_tokens_approximately([reply]),
            )
        self._add(*tokens, estimated=not counts)
        return tokens

    async def _retrying(self, send: Callable[[], Awaitable[AIMessage]]) -> AIMessage:
        attempt = 0
        while True:
            self.begin()
            attempt += 1
            try:
                return await send()
            except Exception as error:
                # Providers quote keys and prompts in their messages, so log only the kind.
                logger.warning("A model call failed: %s", type(error).__name__)
                failure, wait = _diagnose(error, attempt)
                if wait is None or wait > _LONGEST_WAIT_SECONDS or attempt == _ATTEMPTS:
                    raise failure from None
            await asyncio.sleep(wait)

    def _add(self, sent: int, received: int, *, estimated: bool) -> None:
        prices = (self._settings.price_input, self._settings.price_output)
        money = (sent * (prices[0] or 0) + received * (prices[1] or 0)) / 1_000_000
        self.usage += Usage(
            input_tokens=sent,
            output_tokens=received,
            money=None if prices == (None, None) else money,
            estimated=estimated,
        )


def _diagnose(error: Exception, attempt: int) -> tuple[ModelError, float | None]:
    """What went wrong, and how long to wait before another try; None where one cannot help."""
    import openai

    wait = random.uniform(0.25, 0.5) * 2 ** (attempt - 1)
    if isinstance(error, openai.APIConnectionError):
        return ModelError("the model could not be reached"), wait
    if not isinstance(error, openai.APIStatusError):
        return ModelError("the model's reply could not be read"), None
    with suppress(KeyError, ValueError):
        wait = max(0, float(error.response.headers["retry-after"]))
    status = error.status_code
    if error.code == "insufficient_quota":
        return ModelError("the model provider's quota is used up"), None
    if status == 429:
        return ModelError("the model provider is limiting our requests"), wait
    if status in (408, 409) or status >= 500:
        return ModelError("the model provider is having trouble"), wait
    if error.code == "context_length_exceeded" or "context" in error.message.lower():
        return ContextTooLong("the request is too long for the model"), None
    if error.code in ("content_filter", "content_policy_violation"):
        return Declined("the model's content filter declined the request"), None
    if status in (401, 403):
        return ModelError("the model provider did not accept this service's key"), None
    return ModelError(f"the model provider refused the request (HTTP {status})"), None
