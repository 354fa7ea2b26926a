"""How the orchestrator, its model and each expert fare, for operators and for Prometheus."""

import asyncio
import time
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from prometheus_client import CONTENT_TYPE_LATEST

from bulkheads.admin.metrics import Metrics
from bulkheads.admin.own_health import of_model, of_orchestrator
from bulkheads.admin.percentiles import percentiles
from bulkheads.admin.search import Search
from bulkheads.admin.turned_away import TurnedAwayCounts
from bulkheads.admin.turns import find_turns
from bulkheads.contract import FAILURES, Card
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.sdk import TooOld, WrongServer
from bulkheads.identity.tokens import Caller
from bulkheads.orchestrator.conversation.events import ABANDONED
from bulkheads.server.access import OPERATOR, Operator
from bulkheads.server.app import SignedIn
from bulkheads.settings import ORCHESTRATOR
from bulkheads.storage.database import Database

_MONITOR = "monitor"
_PROBE_SECONDS = 2
_RECENT_SECONDS = 15 * 60
_RECENT_TURNS = 500


def health_routes(
    experts: ExpertClient,
    database: Database,
    metrics: Metrics,
    turned_away: TurnedAwayCounts,
    revision: str,
    model: str | None,
) -> APIRouter:
    """`revision` and `model` are the orchestrator's own. The offline planner has no model."""
    router = APIRouter(prefix="/fleet")

    @router.get("")
    async def fleet(_: Operator) -> list[dict[str, Any]]:
        """Each expert's health and revision now, this replica's breaker, and recent calls."""
        turns = await find_turns(database, _recent())
        spans = [span for turn in turns for span in turn.trace["spans"]]
        return await asyncio.gather(
            *(_describe(experts, name, spans) for name in experts.manifests)
        )

    @router.get("/orchestrator")
    async def own(_: Operator) -> dict[str, Any]:
        """The recent turns of all replicas, their calls to the model, and what they turned away."""
        turns = planned = await find_turns(database, _recent())
        if model and len(turns) == _RECENT_TURNS:  # typed tasks must not hide the model's calls
            planned = await find_turns(database, _recent(ORCHESTRATOR))
        return {
            "revision": revision,
            **of_orchestrator(turns),
            "turned_away": await turned_away.total(_recent()),
            "model": {"name": model, **of_model(planned)} if model else None,
        }

    @router.get("/metrics")  # /metrics alone is the server's own
    async def scrape(caller: SignedIn) -> Response:
        """This replica's metrics. The role `monitor` admits a scraper to no user's data."""
        _require_monitor(caller, "the metrics")
        return Response(metrics.scrape(), media_type=CONTENT_TYPE_LATEST)

    @router.get("/cards/{expert}")
    async def whole_card(expert: str, caller: SignedIn) -> dict[str, Any]:
        """For its team's CI, which has no key that opens the expert itself."""
        _require_monitor(caller, "a whole card")
        if not experts.has_routes(expert):
            raise HTTPException(404, f"No expert {expert[:40]!r} serves a card.")
        try:
            card = Card.model_validate(await experts.request("GET", expert, "/card"))
        except Exception:
            raise HTTPException(503, f"{expert} does not serve its card now.") from None
        return {"card": card, "granted": sorted(experts.manifests[expert].granted)}

    return router


def _recent(expert: str = "") -> Search:
    """The figures come from the ledger, so that every replica gives the same."""
    return Search(since=time.time() - _RECENT_SECONDS, expert=expert, limit=_RECENT_TURNS)


def _require_monitor(caller: Caller, what: str) -> None:
    if not {OPERATOR, _MONITOR} & set(caller.roles):
        raise HTTPException(403, f"Only an operator or a monitor may read {what}.")


async def _describe(
    experts: ExpertClient, name: str, spans: list[dict[str, Any]]
) -> dict[str, Any]:
    link, own = experts.link(name), [span for span in spans if span["expert"] == name]
    # A call that was turned away took no time, and would flatter a dead expert. A job is no call.
    calls = [span for span in own if span["status"] != "unavailable" and span["kind"] != "job"]
    return {
        "name": name,
        **await _probe(experts, name),
        "breaker": link.state,
        "in_flight": link.slots.calls,
        "calls": len(own),
        "failures": sum(span["status"] in {*FAILURES, ABANDONED} for span in own),
        **percentiles(span["ms"] for span in calls),
    }


async def _probe(experts: ExpertClient, name: str) -> dict[str, str | None]:
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            return {"health": "up", "revision": (await experts.revision(name))[:200]}
    except WrongServer:
        return {"health": "wrong server", "revision": None}
    except TooOld:
        return {"health": "too old", "revision": None}
    except TimeoutError:
        return {"health": "slow", "revision": None}
    except Exception:  # whatever one expert does, the others must show
        return {"health": "down", "revision": None}
