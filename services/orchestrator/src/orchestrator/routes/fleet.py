"""What the fleet offers a user, and how it fares."""

import asyncio
import math
import time
from collections import defaultdict
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from prometheus_client import CONTENT_TYPE_LATEST
from sqlalchemy import select

from bulkheads.contract import FAILURES, Card
from bulkheads.server.app import SignedIn
from orchestrator import metrics
from orchestrator.routes.access import OPERATOR, Operator
from orchestrator.service import database, experts
from orchestrator.tables import LedgerRow

_MONITOR = "monitor"
_PROBE_SECONDS = 2
_RECENT_SECONDS = 15 * 60
_RECENT_TURNS = 500

router = APIRouter()


@router.get("/me")
async def me(caller: SignedIn) -> dict[str, Any]:
    """Whom the token stands for."""
    return {"user": caller.user, "roles": caller.roles}


@router.get("/cards")
async def cards(caller: SignedIn) -> list[Card]:
    """The experts and operations that this user may call."""
    return (await experts.cards(caller.role))[0]


@router.get("/fleet")
async def fleet(_: Operator) -> list[dict[str, Any]]:
    """Each expert's health and revision now, this replica's breaker, and recent calls."""
    spans = await _recent_spans()
    return await asyncio.gather(*(_describe(name, spans[name]) for name in experts.manifests))


@router.get("/fleet/metrics")  # /metrics is the server's own
async def scrape(caller: SignedIn) -> Response:
    """This replica's metrics. The role `monitor` lets a scraper in without an operator's powers."""
    if not {OPERATOR, _MONITOR} & set(caller.roles):
        raise HTTPException(403, "Only an operator or a monitor may read the metrics.")
    return Response(metrics.scrape(), media_type=CONTENT_TYPE_LATEST)


async def _describe(expert: str, spans: list[dict[str, Any]]) -> dict[str, Any]:
    link = experts.link(expert)
    # A call that was turned away took no time, and would flatter a dead expert.
    times = sorted(span["ms"] for span in spans if span["status"] != "unavailable")
    return {
        "name": expert,
        **await _probe(expert),
        "breaker": link.state,
        "in_flight": link.slots.calls,
        "calls": len(spans),
        "failures": sum(span["status"] in FAILURES for span in spans),
        "p50_ms": _percentile(times, 0.5),
        "p95_ms": _percentile(times, 0.95),
    }


async def _probe(expert: str) -> dict[str, str | None]:
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            health = await experts.request("GET", expert, "/health")
        return {"health": "up", "revision": str(health["revision"])[:200]}
    except TimeoutError:
        return {"health": "slow", "revision": None}
    except Exception:  # whatever one expert does, the others must show
        return {"health": "down", "revision": None}


async def _recent_spans() -> defaultdict[str, list[dict[str, Any]]]:
    """From the ledger, so that every replica gives the same figures."""
    recent = select(LedgerRow.trace).where(LedgerRow.started_at >= time.time() - _RECENT_SECONDS)
    latest = recent.order_by(LedgerRow.started_at.desc()).limit(_RECENT_TURNS)
    spans = defaultdict(list)
    async with database.read() as db:
        for trace in await db.scalars(latest):
            for span in trace["spans"]:
                spans[span["expert"]].append(span)
    return spans


def _percentile(ordered: list[float], share: float) -> float | None:
    return ordered[math.ceil(share * len(ordered)) - 1] if ordered else None
