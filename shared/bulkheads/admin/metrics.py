"""This process's metrics for Prometheus. No label holds a word that a user wrote."""

from collections import defaultdict
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from bulkheads.contract import Usage
from bulkheads.fleet.experts import ExpertClient
from bulkheads.orchestrator.conversation.events import Span
from bulkheads.settings import ORCHESTRATOR

_MOST_REVISIONS = 50
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_WHO = ["expert", "revision"]


class Metrics:
    def __init__(self, experts: ExpertClient) -> None:
        self._experts = experts
        self._revisions: defaultdict[str, set[str]] = defaultdict(set)
        # The default registry is the server's, which serves it without a token.
        self._registry = CollectorRegistry()
        ours: dict[str, Any] = {"namespace": "bulkheads", "registry": self._registry}
        self._calls = Counter("calls", "Calls, by how they ended.", [*_WHO, "status"], **ours)
        self._seconds = Histogram(
            "call_seconds",
            "How long calls took, with their waits and retries.",
            [*_WHO, "status"],
            buckets=_SECONDS,
            **ours,
        )
        self._retries = Counter("retries", "Attempts after a call's first.", _WHO, **ours)
        self._model_calls = Counter("model_calls", "Calls to a model.", _WHO, **ours)
        self._tokens = Counter("tokens", "Model tokens.", [*_WHO, "direction"], **ours)
        self._cached = Counter("cached_tokens", "Input tokens read from a cache.", _WHO, **ours)
        self._open = Gauge("breaker_open", "1 while calls are refused.", ["expert"], **ours)
        self._busy = Gauge("in_flight", "Calls in flight or queued.", ["expert"], **ours)

    def observe(self, span: Span) -> None:
        if span.expert != ORCHESTRATOR and span.expert not in self._experts.manifests:
            return  # a caller made the name up
        who = (span.expert, self._bounded(span.expert, span.revision))
        self._calls.labels(*who, span.status).inc()
        if span.kind != "job":
            self._seconds.labels(*who, span.status).observe(span.ms / 1000)
        self._retries.labels(*who).inc(span.retries)
        self._bill(who, span.usage)

    def observe_judge(self, usage: Usage) -> None:
        self._bill((ORCHESTRATOR, "judge"), usage)

    def scrape(self) -> bytes:
        for name in self._experts.manifests:
            link = self._experts.link(name)
            self._open.labels(name).set(link.is_open)
            self._busy.labels(name).set(link.slots.calls)
        return generate_latest(self._registry)

    def _bill(self, who: tuple[str, str], usage: Usage) -> None:
        self._model_calls.labels(*who).inc(usage.model_calls)
        self._tokens.labels(*who, "input").inc(usage.input_tokens)
        self._tokens.labels(*who, "output").inc(usage.output_tokens)
        self._cached.labels(*who).inc(usage.cached_tokens)

    def _bounded(self, expert: str, revision: str) -> str:
        """An expert names its own revision, and must not fill our memory with series."""
        seen = self._revisions[expert]
        if len(seen) < _MOST_REVISIONS:
            seen.add(revision)
        return revision if revision in seen else "other"
