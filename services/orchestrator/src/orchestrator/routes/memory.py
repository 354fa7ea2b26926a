"""A user's facts, and every service's memory of them."""

from typing import Any

from fastapi import APIRouter, HTTPException

from bulkheads.manifest import AUDIT_SCOPE, MEMORY_SCOPE
from bulkheads.server.app import SignedIn
from bulkheads.settings import ORCHESTRATOR
from orchestrator import facts
from orchestrator.routes.access import OPERATOR, Subject
from orchestrator.service import database, experts

router = APIRouter()


@router.patch("/facts")
async def set_facts(user: Subject, given: facts.Facts, caller: SignedIn) -> dict[str, str]:
    if given.tier is not None and OPERATOR not in caller.roles:
        raise HTTPException(403, "Only an operator may set a tier.")
    return await facts.remember(user, given, since=caller.received_at)


@router.get("/memory")
async def show_memory(user: Subject) -> dict[str, Any]:
    found, unreachable = await experts.request_all("GET", "/memory", user=user, scope=MEMORY_SCOPE)
    own = {ORCHESTRATOR: await database.memory.load(user)}
    return {"memory": own | found, "unreachable": unreachable}


@router.delete("/memory")
async def forget(user: Subject) -> dict[str, Any]:
    await database.memory.forget(user)
    found, unreachable = await experts.request_all(
        "DELETE", "/memory", user=user, scope=MEMORY_SCOPE
    )
    return {"forgotten": [ORCHESTRATOR, *found], "unreachable": unreachable}


@router.get("/audit")
async def audit(user: Subject) -> dict[str, Any]:
    """Each expert's latest writes for a user."""
    found, unreachable = await experts.request_all("GET", "/audit", user=user, scope=AUDIT_SCOPE)
    return {"writes": found, "unreachable": unreachable}
