"""OpenTelemetry spans, by the GenAI conventions. They hold names, counts and times: no payloads.

Until `exporting` turns them on, all of this does nothing.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Literal

from opentelemetry import context, trace
from opentelemetry.trace import Span, SpanKind
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from bulkheads.contract import FAILURES, Status, Task, Usage
from bulkheads.errors import BulkheadsError
from bulkheads.settings import ORCHESTRATOR, Settings

_W3C = TraceContextTextMapPropagator()
_tracer: trace.Tracer = trace.NoOpTracer()
_root_of: ContextVar[str | None] = ContextVar("root_of", default=None)


@asynccontextmanager
async def exporting(service: str, settings: Settings) -> AsyncIterator[None]:
    """With `BULKHEADS_OTEL`, send spans to wherever the standard `OTEL_` variables point."""
    global _tracer
    if not settings.otel:
        yield
        return
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
    except ImportError:
        raise BulkheadsError("BULKHEADS_OTEL needs the extra: bulkheads-core[otel].") from None

    class Ids(RandomIdGenerator):
        def generate_trace_id(self) -> int:
            return int(turn, 16) if (turn := _root_of.get()) else super().generate_trace_id()

        def generate_span_id(self) -> int:
            return int(turn[:16], 16) if (turn := _root_of.get()) else super().generate_span_id()

    # Ours are defaults: OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES go over them.
    ours = {"service.name": service, "service.version": settings.revision}
    detected = await asyncio.to_thread(Resource.create, ours)
    resource = detected.merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource, id_generator=Ids())
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    _tracer = provider.get_tracer("bulkheads")
    try:
        yield
    finally:
        await asyncio.to_thread(provider.shutdown)


def turn_span(trace_id: str, started_at: float) -> None:
    """Record a turn's root span, at its end. A turn can outlive a process, so its id is derived."""
    token = _root_of.set(trace_id)
    name, start = f"invoke_agent {ORCHESTRATOR}", int(started_at * 1e9)
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": ORCHESTRATOR}
    _tracer.start_span(name, context.Context(), attributes=attributes, start_time=start).end()
    _root_of.reset(token)


@contextmanager
def within_turn(trace_id: str) -> Iterator[None]:
    token = context.attach(_turn_context(trace_id))
    try:
        yield
    finally:
        context.detach(token)


def task_span(
    task: Task,
    side: Literal["client", "server"],
    trace_id: str | None,
    traceparent: str | None = None,
) -> AbstractContextManager[Span]:
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": task.expert}
    name = f"invoke_agent {task.expert}"
    if task.operation:
        attributes |= {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": task.operation}
        name = f"execute_tool {task.operation}"
    parent = _turn_context(trace_id) if trace_id else None
    if traceparent:
        parent = _W3C.extract({"traceparent": traceparent})
    return _span(name, parent, SpanKind[side.upper()], attributes)


def model_span(provider: str, model: str | None) -> AbstractContextManager[Span]:
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model or "",
    }
    return _span(f"chat {model}", None, SpanKind.CLIENT, attributes)


def note_status(span: Span, status: Status) -> None:
    span.set_attribute("bulkheads.status", status)
    if status in FAILURES:
        span.set_attribute("error.type", status)
        span.set_status(trace.StatusCode.ERROR)


def note_tokens(span: Span, before: Usage, after: Usage) -> None:
    span.set_attributes(
        {
            "gen_ai.usage.input_tokens": after.input_tokens - before.input_tokens,
            "gen_ai.usage.cache_read.input_tokens": after.cached_tokens - before.cached_tokens,
            "gen_ai.usage.output_tokens": after.output_tokens - before.output_tokens,
        }
    )


def traceparent(span: Span) -> str | None:
    carrier: dict[str, str] = {}
    if span.is_recording():
        _W3C.inject(carrier, trace.set_span_in_context(span))
    return carrier.get("traceparent")


def _turn_context(trace_id: str) -> context.Context:
    return _W3C.extract({"traceparent": f"00-{trace_id}-{trace_id[:16]}-01"})


@contextmanager
def _span(
    name: str, parent: context.Context | None, kind: SpanKind, attributes: dict[str, str]
) -> Iterator[Span]:
    """Of an exception it records only the type, since the text can quote a payload."""
    with _tracer.start_as_current_span(
        name, parent, kind, attributes, record_exception=False, set_status_on_exception=False
    ) as span:
        try:
            yield span
        except Exception as error:
            span.set_status(trace.StatusCode.ERROR, type(error).__name__)
            raise
