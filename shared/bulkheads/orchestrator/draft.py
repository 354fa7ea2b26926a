"""The next message while it is written, for a caller who streams in `messages` mode.

The message that the thread keeps has the same id, and holds the words that were streamed.
"""

import uuid
from contextvars import copy_context
from typing import Any

from langchain_core.messages import AIMessageChunk
from langgraph.config import get_config
from langgraph.graph.message import push_message

from bulkheads.contract.caps import OnText
from bulkheads.models.streaming import RETRACTION
from bulkheads.orchestrator.rules.reply import rest_of, with_streamed
from bulkheads.orchestrator.run import Run


class Draft:
    def __init__(self, run: Run, replies: int, streamed: dict[str, str], lead: str = "") -> None:
        """`lead` is to go before the first new words, if there are any."""
        # A run that regenerates a reply writes another message, and has sent nothing of it.
        self.id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{run.id} {replies}"))
        self.sent, self._lead = streamed.get(self.id, ""), lead
        self._is_open = False
        self._node = copy_context()  # the words come from a detached graph

    @property
    def on_text(self) -> OnText | None:
        """None unless the caller listens, so that no model is asked to stream for nobody."""
        callbacks: Any = self._node.run(get_config).get("callbacks")
        handlers = getattr(callbacks, "handlers", [])
        is_heard = any(hasattr(each, "tap_output_aiter") for each in handlers)  # LangChain's test
        return self._add if is_heard else None

    @property
    def streamed(self) -> dict[str, str]:
        return {self.id: self.sent} if self.sent else {}

    def retract_unless_in(self, answer: str) -> None:
        """An expert's answer ends with the words that it streamed, unless it has replaced them."""
        last = self._standing.strip().rpartition("\n\n")[2]
        if self._is_open and last not in answer:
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

    def _add(self, text: str) -> None:
        if not self._is_open:
            lead = rest_of(self._lead, self._standing)
            text = f"{lead}\n\n{text}" if self._standing or lead else text
        self._is_open = True
        self._push(text)

    def _push(self, text: str, **more: Any) -> None:
        self.sent += text
        self._node.run(
            push_message, AIMessageChunk(content=text, id=self.id, **more), state_key=None
        )
