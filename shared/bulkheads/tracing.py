"""Keeps what a sealed expert says from the tracers that record payloads.

Those are LangSmith, and OpenTelemetry's instrumentors, such as the one that Aegra installs. They
are turned off in code, since a hosted server's environment is not ours to set. The spans of
`telemetry` hold no payloads, and are left alone.
"""

import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator
from contextlib import AbstractContextManager, aclosing, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, cast

import langsmith
from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph
from langsmith.utils import tracing_is_enabled
from opentelemetry import context, trace
from pydantic import ValidationError

from bulkheads.contract.envelope import Envelope
from bulkheads.hop import callers_run
from bulkheads.manifest import Manifest
from bulkheads.settings import Settings

try:
    from opentelemetry.instrumentation.utils import (  # type: ignore[import-not-found]
        suppress_instrumentation,
    )
except ImportError:  # every instrumentor depends on that package, so none is installed
    suppress_instrumentation = nullcontext

Graph = CompiledStateGraph[Any, Any, Any, Any]

_before: ContextVar[tuple[dict[str, Any], context.Context] | None] = ContextVar(
    "tracing_before", default=None
)
"""LangSmith's and OpenTelemetry's contexts, as they were outside the outermost `untraced`."""


@contextmanager
def untraced() -> Iterator[None]:
    """No tracer records this block, or the tasks that it starts."""
    _rename_old_switch()
    settings = langsmith.get_tracing_context() | {"enabled": tracing_is_enabled()}
    token = _before.set(_before.get() or (settings, context.get_current()))
    try:
        with langsmith.tracing_context(enabled=False, parent=False), suppress_instrumentation():
            yield
    finally:
        _before.reset(token)


@contextmanager
def traced_as_before() -> Iterator[None]:
    """Undo `untraced` for a block that is given nothing sealed. Elsewhere it does nothing."""
    if (before := _before.get()) is None:
        yield
        return
    settings, spans = before
    token, attached = _before.set(None), context.attach(spans)
    try:
        with langsmith.tracing_context(**settings):
            yield
    finally:
        context.detach(attached)
        _before.reset(token)


def untraced_graph(graph: Graph) -> Graph:
    return UntracedGraph(**vars(graph))


def joining_graph(graph: Graph, settings: Settings) -> Graph:
    """An expert's graph, whose run goes into the LangSmith trace of the caller of its task."""

    class JoiningGraph(CompiledStateGraph[Any, Any, Any, Any]):
        async def astream(self, input: Any, *args: Any, **options: Any) -> AsyncIterator[Any]:
            block: Callable[[], AbstractContextManager[Any]] = nullcontext
            with suppress(ValidationError, LookupError, TypeError):  # it is no task
                if parent := callers_run(Envelope.model_validate(input["task"]), settings):
                    block = partial(langsmith.tracing_context, parent=parent)
            stream = super().astream(input, *args, **options)
            async with aclosing(_each_within(block, stream)) as parts:
                async for part in parts:
                    yield part

    return JoiningGraph(**vars(graph))


def stop_tracing_in_process() -> None:
    """Turn tracing off by default, for the threads that inherit no context from `untraced`."""
    _rename_old_switch()
    langsmith.configure(enabled=False)
    try:
        from openinference.instrumentation.langchain import (  # type: ignore[import-not-found]
            LangChainInstrumentor,
        )
    except ImportError:
        return
    # A process has one such instrumentor, and a server's later call to `instrument` does nothing.
    instrumentor = LangChainInstrumentor()
    if instrumentor.is_instrumented_by_opentelemetry:
        instrumentor.uninstrument()
    instrumentor.instrument(tracer_provider=trace.NoOpTracerProvider())


def stop_tracing_a2a(manifests: Iterable[Manifest]) -> None:
    """The A2A client's own spans quote an agent's errors, and `untraced` does not stop them."""
    if any(each.protocol == "a2a" and each.is_untraced for each in manifests):
        try:
            from a2a.utils.telemetry import disable_tracing
        except ImportError:  # then it makes no such spans
            return
        disable_tracing()


class UntracedGraph(CompiledStateGraph[Any, Any, Any, Any]):
    """A graph whose runs no tracer records, whatever its server or its caller asks for.

    A server runs a graph, and edits a thread, only through these two methods. It is a subclass
    because a node cannot hide its own input, and because servers copy a graph.
    """

    async def astream(self, *args: Any, **options: Any) -> AsyncIterator[Any]:
        async with aclosing(_each_within(untraced, super().astream(*args, **options))) as parts:
            async for part in parts:
                yield part

    async def abulk_update_state(self, *args: Any, **options: Any) -> RunnableConfig:
        with untraced():
            return await super().abulk_update_state(*args, **options)


async def _each_within(
    block: Callable[[], AbstractContextManager[Any]], stream: AsyncIterator[Any]
) -> AsyncGenerator[Any]:
    """A block must not span a `yield`: a server may read each part in another task."""
    parts = cast(AsyncGenerator[Any], stream)
    try:
        while True:
            with block():
                try:
                    part = await anext(parts)
                except StopAsyncIteration:
                    return
            yield part
    finally:
        with block():
            await parts.aclose()


def _rename_old_switch() -> None:
    """While tracing is off, LangChain fails every call if one of its first two switches is set."""
    os.environ.pop("LANGCHAIN_HANDLER", None)
    if value := os.environ.pop("LANGCHAIN_TRACING", None):
        os.environ.setdefault("LANGSMITH_TRACING", value)
