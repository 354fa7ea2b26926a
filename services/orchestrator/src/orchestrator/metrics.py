"""This process's metrics for Prometheus. No label holds a word that a user wrote."""

from collections import defaultdict

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from bulkheads.settings import ORCHESTRATOR
from orchestrator.service import experts
from orchestrator.turn import Span

_MOST_REVISIONS = 50
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_WHO = ["expert", "revision"]

# The default registry is the server's, which serves it without a token.
_registry = CollectorRegistry()
_calls = Counter(
    "bulkheads_calls", "Calls, by how they ended.", [*_WHO, "status"], registry=_registry
)
_seconds = Histogram(
    "bulkheads_call_seconds",
    "How long calls took, with their waits and retries.",
    [*_WHO, "status"],
    buckets=_SECONDS,
    registry=_registry,
)
_retries = Counter("bulkheads_retries", "Attempts after a call's first.", _WHO, registry=_registry)
_model_calls = Counter("bulkheads_model_calls", "Calls to a model.", _WHO, registry=_registry)
_tokens = Counter("bulkheads_tokens", "Model tokens.", [*_WHO, "direction"], registry=_registry)
_open = Gauge(
    "bulkheads_breaker_open", "1 while calls are refused.", ["expert"], registry=_registry
)
_busy = Gauge("bulkheads_in_flight", "Calls in flight or queued.", ["expert"], registry=_registry)
_revisions: defaultdict[str, set[str]] = defaultdict(set)


def observe(span: Span) -> None:
    if span.expert != ORCHESTRATOR and span.expert not in experts.manifests:
        return  # a caller made the name up
    who = (span.expert, _bounded(span.expert, span.revision))
    _calls.labels(*who, span.status).inc()
    _seconds.labels(*who, span.status).observe(span.ms / 1000)
    _retries.labels(*who).inc(span.retries)
    _model_calls.labels(*who).inc(span.usage.model_calls)
    _tokens.labels(*who, "input").inc(span.usage.input_tokens)
    _tokens.labels(*who, "output").inc(span.usage.output_tokens)


def scrape() -> bytes:
    for name in experts.manifests:
        link = experts.link(name)
        _open.labels(name).set(link.is_open)
        _busy.labels(name).set(link.slots.calls)
    return generate_latest(_registry)


def _bounded(expert: str, revision: str) -> str:
    """An expert names its own revision, and must not fill our memory with series."""
    seen = _revisions[expert]
    if len(seen) < _MOST_REVISIONS:
        seen.add(revision)
    return revision if revision in seen else "other"
