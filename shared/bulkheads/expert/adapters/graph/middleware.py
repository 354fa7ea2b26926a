"""Whether a `create_agent` agent has middleware that could change or stop its model's reply."""

from contextlib import suppress
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables.graph import Graph
from langgraph.graph import START, MessagesState, StateGraph
from langsmith import RunTree, tracing_context

from bulkheads.models.detached import detached

_AFTER_THE_MODEL = (".after_model", ".after_agent")
_HARMLESS = ("HumanInTheLoopMiddleware.", "AnthropicPromptCachingMiddleware.", "PIIMiddleware[")
"""`PIIMiddleware` keeps a reply out of the stream by itself if it checks the reply."""


def checks_after_model(drawn: Graph) -> bool:
    """Each hook that runs after the model is a node."""
    hooks = [name for name in drawn.nodes if name.endswith(_AFTER_THE_MODEL)]
    return not all(name.startswith(_HARMLESS) for name in hooks)


def wraps_model(drawn: Graph) -> bool:
    """A `wrap_model_call` hook is no node, but LangChain opens a tracing span before it runs one.

    So the model's node is started once, and stopped at the first span or at the model. The hook
    does not run, no request is sent, and nothing is traced. Any other outcome counts as a hook.
    """
    node: Any = drawn.nodes["model"].data
    trial = StateGraph(MessagesState).add_node("model", node).add_edge(START, "model").compile()
    with detached(), tracing_context(parent=_StopAtHook(name="trial"), enabled=False):
        try:
            with suppress(Exception, _ReachedHook):
                trial.invoke({"messages": []}, {"callbacks": [_StopAtModel()]})
        except _ReachedModel:
            return False
    return True


class _ReachedHook(BaseException):
    """LangChain would log or swallow an `Exception`."""


class _ReachedModel(BaseException):
    pass


class _StopAtHook(RunTree):
    def create_child(self, name: str, *_: Any, **__: Any) -> RunTree:
        if not name.startswith(_HARMLESS):
            raise _ReachedHook
        return _StopAtHook(name=name)


class _StopAtModel(BaseCallbackHandler):
    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        raise _ReachedModel
