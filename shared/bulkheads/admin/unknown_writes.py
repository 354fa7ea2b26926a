"""Writes that ended `unknown`, for an operator to look up elsewhere and close."""

import logging
from contextlib import suppress
from typing import Annotated, Any

import httpx
from fastapi import APIRouter, Body, HTTPException
from pydantic import TypeAdapter, ValidationError
from sqlalchemy import select, update

from bulkheads.contract import Result
from bulkheads.contract.unknown import Finding, UnknownWrite
from bulkheads.fleet.experts import ExpertClient
from bulkheads.manifest import AUDIT_SCOPE
from bulkheads.orchestrator.writes import states
from bulkheads.orchestrator.writes.states import State
from bulkheads.orchestrator.writes.table import Work
from bulkheads.server.access import Operator
from bulkheads.settings import ORCHESTRATOR
from bulkheads.storage.database import Database

logger = logging.getLogger(__name__)

_WRITES = TypeAdapter(list[UnknownWrite])


def unknown_write_routes(database: Database, experts: ExpertClient) -> APIRouter:
    router = APIRouter(prefix="/unknown-writes")

    @router.get("")
    async def unknown_writes(_: Operator) -> dict[str, Any]:
        """Every user's, oldest first."""
        writes, unreachable = await _find_all(database, experts)
        return {"writes": writes, "unreachable": unreachable}

    @router.post("/{expert}/{key}")
    async def close(
        expert: str, key: str, made: Annotated[bool, Body(embed=True)], caller: Operator
    ) -> dict[str, Any]:
        """Say whether it was made. Where the expert knows that itself, its own record stands."""
        writes, _ = await _find_all(database, experts)
        write = next((each for each in writes if (each.expert, each.key) == (expert, key)), None)
        if write is None:
            raise HTTPException(404, f"No write at {expert} with that key is known to be open.")
        result = await _tell_expert(experts, write, Finding(made=made, by=caller.user))
        same = update(Work).filter_by(user_id=write.user, expert=expert)
        same = same.where(Work.proposal["key"].as_string() == key, Work.state == State.UNKNOWN)
        async with database.write() as db:
            await db.execute(same.values(states.closed(result)))
        return write.model_dump() | {"made": result.status == "ok"}

    return router


async def _tell_expert(experts: ExpertClient, write: UnknownWrite, finding: Finding) -> Result:
    try:
        return await experts.close_unknown(write, finding)
    except Exception as error:
        if isinstance(error, httpx.HTTPStatusError) and error.response.status_code == 409:
            raise HTTPException(
                409, f"{write.expert} may still be at work on it. Look again after its deadline."
            ) from None
        logger.warning("%s did not close a write: %s", write.expert, type(error).__name__)
        raise HTTPException(503, f"{write.expert} did not close it, and may be down.") from None


async def _find_all(
    database: Database, experts: ExpertClient
) -> tuple[list[UnknownWrite], list[str]]:
    """Find our own writes whose reply was lost, and those that the experts know from any caller."""
    writes = [each for each in await _own(database) if each.expert in experts.manifests]
    found, unreachable = await experts.request_all(
        "GET", "/unknown-writes", user=ORCHESTRATOR, scope=AUDIT_SCOPE
    )
    for expert, reply in found.items():
        with suppress(ValidationError):
            theirs = _WRITES.validate_python(reply)
            writes += [each.model_copy(update={"expert": expert}) for each in theirs]
    for each in writes:
        each.effect = "(sealed)" if experts.manifests[each.expert].sealed else each.effect
    distinct = {(each.expert, each.user, each.key): each for each in reversed(writes)}
    return sorted(distinct.values(), key=lambda each: each.approved_at), unreachable


async def _own(database: Database) -> list[UnknownWrite]:
    in_doubt = select(Work).filter_by(state=State.UNKNOWN)
    async with database.read() as db:
        return [
            UnknownWrite(
                expert=row.expert,
                user=row.user_id,
                key=row.proposal["key"],
                effect=row.proposal["effect"],
                approved_at=row.approved_at or 0,
            )
            for row in await db.scalars(in_doubt)
        ]
