"""Recording what each model is sent and what it answers, for `bulkheads trace --prompts`."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from bulkheads import prompt_files
from bulkheads.models.details import details
from bulkheads.prompt_files import Message, ModelCall
from bulkheads.settings import Settings

logger = logging.getLogger(__name__)

_OPTIONS = ("tools", "tool_choice", "response_format")
"""The other options of a call may hold a key."""
_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}


class _Recorder(BaseCallbackHandler):
    run_inline = ignore_chain = ignore_agent = True

    def __init__(self, **source: Any) -> None:
        self._source = source
        self.calls: dict[UUID, ModelCall] = {}

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **more: Any
    ) -> None:
        given = more.get("invocation_params") or {}
        self.calls[run_id] = ModelCall(
            **self._source,
            started_at=time.time(),
            model=str((more.get("metadata") or {}).get("ls_model_name") or given.get("_type")),
            options={name: given[name] for name in _OPTIONS if given.get(name)},
            messages=[_message(each) for each in messages[0]],
            error="The call was broken off.",
        )

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        reply = getattr(next(iter(response.generations[0]), None), "message", None)
        if call := self.calls.get(run_id):
            call.reply, call.error = _message(reply) if reply else None, None

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if call := self.calls.get(run_id):  # a provider's own words may quote a key
            status = details(error).status
            call.error = f"The call failed: {f'HTTP {status}' if status else type(error).__name__}."


_recorder: ContextVar[_Recorder | None] = ContextVar("prompt_recorder", default=None)
register_configure_hook(_recorder, inheritable=True)
_writer = ThreadPoolExecutor(1, "prompts")


@contextmanager
def recording(service: str, settings: Settings, trace_id: str | None) -> Iterator[None]:
    """Record each LangChain chat model that the block calls, also one of the author's own.

    A thread writes the calls once the block has ended, and nothing waits for it.
    """
    recorder = None
    if trace_id and settings.record_prompts and not settings.production:
        recorder = _Recorder(trace_id=trace_id, service=service, revision=settings.revision)
    token = _recorder.set(recorder)
    try:
        yield
    finally:
        _recorder.reset(token)
        if recorder and recorder.calls:
            _writer.submit(_write, settings, list(recorder.calls.values()))


def _write(settings: Settings, calls: list[ModelCall]) -> None:
    try:
        prompt_files.append(settings.home_dir, calls)
    except Exception as error:
        logger.warning("A model call was not recorded: %s", type(error).__name__)


def _message(message: BaseMessage) -> Message:
    calls: list[Any] = []
    if isinstance(message, AIMessage):
        calls = [*message.tool_calls, *message.invalid_tool_calls]
    return Message(
        role=_ROLES.get(message.type, message.type),
        content=message.content,
        tool_calls=[{key: each[key] for key in ("id", "name", "args")} for each in calls],
        tool_call_id=getattr(message, "tool_call_id", None),
    )
