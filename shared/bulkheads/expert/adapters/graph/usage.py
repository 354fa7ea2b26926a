"""Counting the calls that a wrapped graph makes to models of its own."""

from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult

from bulkheads.models.meter import Meter


class Counting(BaseCallbackHandler):
    raise_error = True  # so that `OutOfBudget` stops the call
    run_inline = True

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._prompts: dict[UUID, list[BaseMessage]] = {}

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **_: Any
    ) -> None:
        self._meter.begin()
        self._prompts[run_id] = messages[0]

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        prompt = self._prompts.pop(run_id, None)
        if prompt is not None and response.generations[0]:
            reply = getattr(response.generations[0][0], "message", None)
            if isinstance(reply, AIMessage):
                self._meter.count(reply, prompt)
