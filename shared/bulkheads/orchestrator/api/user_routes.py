"""The routes for users: who they are, what they may call, and what is kept about them."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import APIRouter, HTTPException
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from bulkheads.contract import Card
from bulkheads.fleet.experts import ExpertClient
from bulkheads.identity.tokens import Caller
from bulkheads.manifest import AUDIT_SCOPE, MEMORY_SCOPE
from bulkheads.orchestrator.api.pending_routes import Limit, Offset
from bulkheads.orchestrator.facts import Facts
from bulkheads.orchestrator.writes.repository import Writes
from bulkheads.server.access import OPERATOR, Subject
from bulkheads.server.app import SignedIn
from bulkheads.settings import ORCHESTRATOR
from bulkheads.storage.database import Database


def user_routes(
    database: Database,
    experts: ExpertClient,
    facts: Facts,
    writes: Writes,
    on_forget: Callable[[str], Awaitable[None]],
) -> APIRouter:
    router = APIRouter()

    def for_reader(found: dict[str, Any], user: str, caller: Caller, seal: Any) -> dict[str, Any]:
        """An operator is not shown what a sealed expert keeps of someone else."""
        hidden = {name for name in found if experts.manifests[name].sealed and caller.user != user}
        return found | dict.fromkeys(hidden, seal)

    @router.get("/me")
    async def me(caller: SignedIn) -> dict[str, Any]:
        """Whom the token stands for."""
        return {"user": caller.user, "roles": caller.roles}

    @router.get("/cards")
    async def cards(caller: SignedIn) -> list[Card]:
        """The experts and operations that this user may call."""
        return (await experts.cards(caller.role))[0]

    @router.patch("/facts")
    async def set_facts(user: Subject, given: dict[str, Any], caller: SignedIn) -> dict[str, Any]:
        try:
            changes = await asyncio.to_thread(facts.schema.check, given)  # time zones are files
        except ValidationError as error:
            faults = error.errors(include_url=False, include_context=False)
            in_body = [fault | {"loc": ("body", *fault["loc"])} for fault in faults]
            raise RequestValidationError(in_body) from None
        reserved = sorted(changes.keys() & facts.schema.operators_only)
        if reserved and OPERATOR not in caller.roles:
            raise HTTPException(403, f"Only an operator may set a {reserved[0]}.")
        return await facts.remember(user, changes, since=caller.received_at)

    @router.get("/memory")
    async def show_memory(user: Subject, caller: SignedIn) -> dict[str, Any]:
        found, missed = await experts.request_all("GET", "/memory", user=user, scope=MEMORY_SCOPE)
        own = {ORCHESTRATOR: await database.memory.load(user)}
        return {
            "memory": own | for_reader(found, user, caller, {"sealed": True}),
            "unreachable": missed,
        }

    @router.delete("/memory")
    async def forget(user: Subject) -> dict[str, Any]:
        await database.memory.forget(user)
        await on_forget(user)
        done, missed = await experts.request_all("DELETE", "/memory", user=user, scope=MEMORY_SCOPE)
        await writes.forget(user)  # last, so that no job's result can be fetched again
        return {"forgotten": [ORCHESTRATOR, *done], "unreachable": missed}

    @router.get("/audit")
    async def audit(
        user: Subject, caller: SignedIn, limit: Limit = 100, offset: Offset = 0
    ) -> dict[str, Any]:
        """A page of each expert's writes for a user, newest first."""
        path = f"/audit?limit={limit + 1}&offset={offset}"
        found, missed = await experts.request_all("GET", path, user=user, scope=AUDIT_SCOPE)
        shown = for_reader(found, user, caller, [{"sealed": True}])
        has_more = any(len(own) > limit for own in shown.values())
        return {
            "writes": {name: own[:limit] for name, own in shown.items()},
            "next_offset": offset + limit if has_more else None,
            "unreachable": missed,
        }

    return router
