"""The next message while it is written, for a caller who streams in `messages` mode.

The message that the thread keeps has the same id, and holds the words that were streamed.
"""

import uuid
from contextvars import copy_context
from typing import Any

from langchain_core.messages import AIMessageChunk
from langgraph.config import get_config
from langgraph.graph.message import push_message

from bulkheads.contract.caps import RETRACTION, OnText
from bulkheads.orchestrator.streamed_text import rest_of, with_streamed


class Draft:
    def __init__(self) -> None:
        self.id, self.sent = str(uuid.uuid4()), ""

    def listen(self, lead: str = "") -> OnText | None:
        """Where one writer's words go. `lead` is sent before the first of them.

        It is None unless the caller listens, so that no model is asked to stream for nobody.
        """
        callbacks: Any = get_config().get("callbacks")
        handlers = getattr(callbacks, "handlers", [])
        if not any(hasattr(each, "tap_output_aiter") for each in handlers):  # LangChain's test
            return None
        node, before = copy_context(), len(self.sent)  # the words come from a detached graph

        def add(text: str) -> None:
            if len(self.sent) == before:
                rest = rest_of(lead, self._standing)
                text = f"{rest}\n\n{text}" if self._standing or rest else text
            node.run(self._push, text)

        return add

    def retract_unless_in(self, answer: str) -> None:
        """An expert's answer ends with the words that it streamed, unless it has replaced them."""
        if self._standing.strip().rpartition("\n\n")[2] not in answer:
            self._push(RETRACTION)

    def finish(self, text: str) -> str:
        """Send the rest, and return the message. The server sends it whole if no part was sent."""
        message = with_streamed(text, self._standing)
        if self.sent:
            self._push(rest_of(text, self._standing), chunk_position="last")
        return message

    @property
    def _standing(self) -> str:
        """The words that were sent and not retracted."""
        return self.sent.rpartition(RETRACTION)[2]

    def _push(self, text: str, **more: Any) -> None:
        self.sent += text
        push_message(AIMessageChunk(content=text, id=self.id, **more), state_key=None)
