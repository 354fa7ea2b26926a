"""Counting model calls and their tokens, within a budget."""

from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import LLMResult

from bulkheads.contract import Usage
from bulkheads.models.errors import OutOfBudget
from bulkheads.settings import Settings


class Meter(BaseCallbackHandler):
    """A LangChain callback, so it also sees the calls of middleware and of a wrapped graph."""

    raise_error = True  # so that `OutOfBudget` stops the call
    run_inline = True

    def __init__(self, settings: Settings, budget: int) -> None:
        self.usage = Usage()
        self.budget = budget
        self._prices = (settings.price_input, settings.price_output)
        self._sent: dict[UUID, tuple[list[BaseMessage], Any]] = {}

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **more: Any
    ) -> None:
        if self.usage.model_calls >= self.budget:
            raise OutOfBudget("The request's budget of model calls is used up.")
        self.usage += Usage(model_calls=1)
        self._sent[run_id] = messages[0], more.get("invocation_params", {}).get("tools")

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        reply = getattr(next(iter(response.generations[0]), None), "message", None)
        if run_id not in self._sent or not isinstance(reply, AIMessage):
            return
        prompt, tools = self._sent.pop(run_id)
        if counts := reply.usage_metadata:
            sent, received = counts["input_tokens"], counts["output_tokens"]
        else:
            sent = count_tokens_approximately(prompt, tools=tools)
            received = count_tokens_approximately([reply])
        money = (sent * (self._prices[0] or 0) + received * (self._prices[1] or 0)) / 1_000_000
        self.usage += Usage(
            input_tokens=sent,
            output_tokens=received,
            money=None if self._prices == (None, None) else money,
            estimated=not counts,
        )
