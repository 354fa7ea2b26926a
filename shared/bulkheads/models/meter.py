"""Counting model calls and their tokens, within a budget."""

import re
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

_PRICED_APART = re.compile("cache_creation|ephemeral|audio")
"""The kinds of tokens that providers bill at a rate for which there is no setting."""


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
        self._prices = settings.price_input, settings.price_cached_input, settings.price_output
        self._has_prices = self._prices != (None, None, None)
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
            used = _priced(used, *self._prices)
            used.estimated |= not call.is_to_priced_model or _is_priced_apart(counts or {})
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
    # LangChain puts OpenAI's service tier in front of the key, as in `flex_cache_read`.
    details: Mapping[str, Any] = counts.get("input_token_details", {})
    cached = sum(count for key, count in details.items() if key.endswith("cache_read"))
    return Usage(
        input_tokens=counts["input_tokens"],
        cached_tokens=min(cached, counts["input_tokens"]),
        # Gemini's OpenAI-compatible endpoint has its thinking only in the total.
        output_tokens=max(counts["output_tokens"], counts["total_tokens"] - counts["input_tokens"]),
    )


def _is_priced_apart(counts: Mapping[str, Any]) -> bool:
    details = (counts.get(f"{side}_token_details", {}) for side in ("input", "output"))
    return any(n and _PRICED_APART.search(kind) for each in details for kind, n in each.items())


def _priced(used: Usage, fresh: float | None, cached: float | None, output: float | None) -> Usage:
    """Tokens with no price make it an estimate. Cached ones count as other input, the rest as 0."""
    parts = [
        (used.input_tokens - used.cached_tokens, fresh, 0),
        (used.cached_tokens, cached, fresh or 0),
        (used.output_tokens, output, 0),
    ]
    money = sum(count * (guess if price is None else price) for count, price, guess in parts)
    lacks_price = any(count and price is None for count, price, _ in parts)
    return used.model_copy(
        update={"money": money / 1_000_000, "estimated": used.estimated or lacks_price}
    )
