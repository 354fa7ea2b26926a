"""A user's facts, and every service's memory of them."""

import asyncio
from typing import Any

from fastapi import APIRouter, HTTPException

from bulkheads.identity.routes import SignedIn
from bulkheads.manifest import AUDIT_SCOPE, MEMORY_SCOPE
from bulkheads.settings import ORCHESTRATOR
from orchestrator import facts
from orchestrator.routes.access import OPERATOR, Operator, Subject
from orchestrator.service import database, experts

router = APIRouter()


@router.patch("/facts")
async def set_facts(user: Subject, given: facts.Facts, caller: SignedIn) -> dict[str, str]:
    if given.tier is not None and OPERATOR not in caller.roles:
        raise HTTPException(403, "Only an operator may set a tier.")
    return await facts.remember(user, given)


@router.get("/memory")
async def show_memory(user: Subject) -> dict[str, Any]:
    found, unreachable = await _ask_every_expert("GET", "/memory", user, MEMORY_SCOPE)
    own = {ORCHESTRATOR: await database.memory.load(user)}
    return {"memory": own | found, "unreachable": unreachable}


@router.delete("/memory")
async def forget(user: Subject) -> dict[str, Any]:
    await database.memory.forget(user)
    found, unreachable = await _ask_every_expert("DELETE", "/memory", user, MEMORY_SCOPE)
    return {"forgotten": [ORCHESTRATOR, *found], "unreachable": unreachable}


@router.get("/audit")
async def audit(user: Subject, _: Operator) -> dict[str, Any]:
    """Each expert's latest writes for a user."""
    found, unreachable = await _ask_every_expert("GET", "/audit", user, AUDIT_SCOPE)
    return {"writes": found, "unreachable": unreachable}


async def _ask_every_expert(
    method: str, path: str, user: str, scope: str
) -> tuple[dict[str, Any], list[str]]:
    asked = [
        experts.request(method, name, path, user=user, scopes=[scope]) for name in experts.manifests
    ]
    replies = zip(
        experts.manifests, await asyncio.gather(*asked, return_exceptions=True), strict=True
    )
    found = {name: reply for name, reply in replies if not isinstance(reply, BaseException)}
    return found, [name for name in experts.manifests if name not in found]
