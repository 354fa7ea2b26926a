"""Counting model calls and their tokens, within a budget."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, UsageMetadata
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import LLMResult

from bulkheads.contract import Usage
from bulkheads.models.errors import OutOfBudget, cost_nothing
from bulkheads.settings import Settings

_WRITE_TIMES_INPUT, _HOUR_WRITE_TIMES_INPUT = 1.25, 2
"""What OpenAI and Anthropic charge for writing to a cache, and Anthropic for an hour's."""


@dataclass(frozen=True)
class _Call:
    prompt: list[BaseMessage]
    tools: Any
    is_to_priced_model: bool


class Meter(BaseCallbackHandler):
    """A LangChain callback, so it also sees the calls of middleware and of a wrapped graph."""

    raise_error = True  # so that `OutOfBudget` stops the call
    run_inline = True

    def __init__(self, settings: Settings, budget: int) -> None:
        self.budget = budget
        self.has_refused = False
        """Whether a call went over the budget. The code that made it may have hidden that."""
        self._settings = settings
        prices = settings.price_input, settings.price_cached_input, settings.price_output
        self._has_prices = (*prices, settings.price_cache_write) != (None,) * 4
        self._counted = Usage()
        self._uncounted: dict[UUID, _Call] = {}
        self._first_model: tuple[Any, Any] | None = None

    @property
    def usage(self) -> Usage:
        """It is an estimate while a call is under way, and after one that broke off."""
        return self._counted + Usage(estimated=bool(self._uncounted))

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **more: Any
    ) -> None:
        if self._counted.model_calls >= self.budget:
            self.has_refused = True
            raise OutOfBudget("The request's budget of model calls is used up.")
        self._counted += Usage(model_calls=1, money=0 if self._has_prices else None)
        tools = more.get("invocation_params", {}).get("tools")
        is_priced = self._is_priced_model(more.get("metadata") or {})
        self._uncounted[run_id] = _Call(messages[0], tools, is_priced)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if cost_nothing(error):
            self._uncounted.pop(run_id, None)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        reply = getattr(next(iter(response.generations[0]), None), "message", None)
        if run_id not in self._uncounted or not isinstance(reply, AIMessage):
            return
        call = self._uncounted.pop(run_id)
        if counts := reply.usage_metadata:
            used = _counted(counts)
        else:
            used = Usage(
                input_tokens=count_tokens_approximately(call.prompt, tools=call.tools),
                output_tokens=count_tokens_approximately([reply]),
                estimated=True,
            )
        if self._has_prices:
            used = _priced(used, counts or {}, self._settings)
            used.estimated |= not call.is_to_priced_model or _has_audio(counts or {})
        self._counted += used

    def note_other_model(self) -> None:
        """Middleware has put another model in the place of the one that the prices are for."""
        self._counted += Usage(estimated=self._has_prices)

    def _is_priced_model(self, metadata: Mapping[str, Any]) -> bool:
        """The prices are for the model that is called first, unless the settings name another."""
        _, name = model = metadata.get("ls_provider"), metadata.get("ls_model_name")
        self._first_model = self._first_model or model
        named = self._settings.model
        is_other = named and name and not f":{named}".endswith((f":{name}", f":models/{name}"))
        return model == self._first_model and not is_other


def _counted(counts: UsageMetadata) -> Usage:
    cached = _sum(counts.get("input_token_details", {}), "cache_read")
    return Usage(
        input_tokens=counts["input_tokens"],
        cached_tokens=min(cached, counts["input_tokens"]),
        # Gemini's OpenAI-compatible endpoint has its thinking only in the total.
        output_tokens=max(counts["output_tokens"], counts["total_tokens"] - counts["input_tokens"]),
    )


def _sum(details: Mapping[str, Any], ending: str) -> int:
    """LangChain puts OpenAI's service tier in front of a key, as in `flex_cache_read`."""
    return sum(count or 0 for key, count in details.items() if key.endswith(ending))


def _has_audio(counts: Mapping[str, Any]) -> bool:
    """It has a rate for which there is no setting."""
    return any(
        _sum(counts.get(f"{side}_token_details", {}), "audio") for side in ("input", "output")
    )


def _priced(used: Usage, counts: Mapping[str, Any], settings: Settings) -> Usage:
    """Tokens with no price make it an estimate, and count as the usual multiple of other input."""
    fresh, unread = settings.price_input or 0, used.input_tokens - used.cached_tokens
    details = counts.get("input_token_details", {})
    # Where a client tells writes by their lifetime, it may leave their sum at 0.
    written = min(max(_sum(details, "cache_creation"), _sum(details, "_input_tokens")), unread)
    for_an_hour = min(_sum(details, "1h_input_tokens"), written)
    parts = [
        (unread - written, settings.price_input, 0),
        (used.cached_tokens, settings.price_cached_input, fresh),
        (written - for_an_hour, settings.price_cache_write, fresh * _WRITE_TIMES_INPUT),
        (for_an_hour, settings.price_cache_write, fresh * _HOUR_WRITE_TIMES_INPUT),
        (used.output_tokens, settings.price_output, 0),
    ]
    money = sum(count * (guess if price is None else price) for count, price, guess in parts)
    lacks_price = any(count and price is None for count, price, _ in parts)
    return used.model_copy(
        update={"money": money / 1_000_000, "estimated": used.estimated or lacks_price}
    )
