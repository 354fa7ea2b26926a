"""Which models are known to begin a reply with its words, so that the reply may be streamed.

Some chat templates open a thought themselves. Until its closing tag comes, such a thought looks
like a reply, so only an earlier reply of the same model can show that it is none.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Self
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import ModelError
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult

from bulkheads.models.replies import check_ending
from bulkheads.models.thinking import CLOSES, has_unopened_thought, without_thinking


class Source(NamedTuple):
    """A model in one node. In another node, the same name may mean another server's model."""

    path: str = ""
    """The node, such as `agent/model` for one in a subgraph."""
    model: str = ""

    @classmethod
    def of(cls, metadata: Mapping[str, Any]) -> Self:
        """From the metadata that LangGraph gives to a model call."""
        tasks = str(metadata.get("langgraph_checkpoint_ns", "")).split("|")
        path = "/".join(each.partition(":")[0] for each in tasks)
        return cls(path, str(metadata.get("ls_model_name") or ""))


class ModelTrust:
    """What the replies of one graph's models have shown since the process began."""

    def __init__(self) -> None:
        self._plain: set[Source] = set()
        self._suspects: set[str] = set()

    def note(self, source: Source, reply: AIMessage) -> None:
        """A reply with no words proves nothing. Nor does JSON, which a server may have forced."""
        words = without_thinking(reply.text).strip()
        if has_unopened_thought(reply.text):
            self._suspects.add(source.model)
        elif words and not re.search(rf"\A\{{|{CLOSES}", words):
            with suppress(ModelError):  # it may have been cut off before its closing tag
                check_ending(reply)
                self._plain.add(source)

    def trusted(self) -> set[Source]:
        """A suspect stays one. If its name is unknown, every model is suspect."""
        return {each for each in self._plain.copy() if not {each.model, ""} & self._suspects}


class TrustCallback(BaseCallbackHandler):
    """Notes each reply of one run, whether or not it is streamed."""

    run_inline = True

    def __init__(self, trust: ModelTrust) -> None:
        self._trust = trust
        self._sources: dict[UUID, Source] = {}

    def on_chat_model_start(self, *_: Any, run_id: UUID, metadata: Any = None, **__: Any) -> None:
        self._sources[run_id] = Source.of(metadata or {})

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        reply = getattr(next(iter(response.generations[0]), None), "message", None)
        if run_id in self._sources and isinstance(reply, AIMessage):
            self._trust.note(self._sources.pop(run_id), reply)
