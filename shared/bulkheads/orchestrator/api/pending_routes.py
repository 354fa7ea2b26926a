"""The routes for a user's own pending work, and for what waits for their approval."""

import time
from typing import Annotated, Any, Literal
from uuid import UUID

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, StringConstraints

from bulkheads.identity.shared_claims import are_shared
from bulkheads.identity.tokens import Caller, UserId
from bulkheads.orchestrator.api.downloads import download_returned
from bulkheads.orchestrator.writes import views, wording
from bulkheads.orchestrator.writes.runner import WriteRunner
from bulkheads.orchestrator.writes.states import UNDECIDED, State
from bulkheads.orchestrator.writes.table import Work
from bulkheads.server.access import OPERATOR
from bulkheads.server.app import SignedIn

Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=10**9)]
Message = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=2_000, pattern=r"^[^\x00]*$")
]


class Decision(BaseModel):
    type: Literal["approve", "reject"]
    message: Message | None = None
    digest: str | None = None
    """That of the request as it was listed. If it has changed since, nothing is decided.

    It may be left out only while the effect has never changed.
    """


def pending_routes(runner: WriteRunner) -> APIRouter:
    router, writes = APIRouter(), runner.writes

    async def own(ticket: str, caller: Caller) -> Work:
        row = await writes.ticket(ticket)
        if row is None or row.user_id != caller.user:
            raise HTTPException(404, "You have no pending work with that ticket.")
        return row

    def for_operator(row: Work) -> dict[str, Any]:
        manifest = runner.experts.manifests.get(row.expert)
        return views.for_operator(row, is_sealed=manifest is None or manifest.sealed)

    @router.get("/pending")
    async def pending(
        caller: SignedIn,
        user: UserId | None = None,
        thread: UUID | None = None,
        limit: Limit = 100,
        offset: Offset = 0,
        data: bool = True,
    ) -> list[dict[str, Any]]:
        """What is open, and then what has ended in the last week. `data=false` keeps it short."""
        user = user or caller.user
        if user != caller.user and OPERATOR not in caller.roles:
            raise HTTPException(403, "Only an operator may list another user's pending work.")
        rows = await writes.of(user, str(thread) if thread else None, limit, offset)
        if user != caller.user:
            return [for_operator(row) for row in rows]
        found = [views.for_owner(row) for row in rows]
        for result in (each["result"] for each in found if each["result"] and not data):
            result.data = None
        return found

    @router.get("/pending/{ticket}")
    async def one(ticket: str, caller: SignedIn) -> dict[str, Any]:
        return views.for_owner(await own(ticket, caller))

    @router.get("/pending/{ticket}/files/{number}")
    async def file(ticket: str, number: int, caller: SignedIn) -> Response:
        row = await own(ticket, caller)
        return download_returned((row.result or {}).get("data"), number)

    @router.delete("/pending/{ticket}")
    async def cancel(ticket: str, caller: SignedIn) -> dict[str, Any]:
        """Withdraw a request from its approver, or stop a job. An operator may, for any user."""
        row = await writes.ticket(ticket)
        if row and row.user_id != caller.user and OPERATOR in caller.roles:
            if not await runner.cancel(row, caller.user):
                raise HTTPException(409, "That has ended or been sent, so it is too late.")
            return for_operator(await writes.ticket(ticket) or row)
        is_stopped = await runner.cancel(await own(ticket, caller))
        row = await own(ticket, caller)
        if not is_stopped:
            raise HTTPException(409, wording.too_late(row))
        return views.for_owner(row)

    @router.get("/approvals")
    async def inbox(
        caller: SignedIn, limit: Limit = 1000, offset: Offset = 0
    ) -> list[dict[str, Any]]:
        return [views.for_approver(row) for row in await writes.waiting_for(caller, limit, offset)]

    @router.post("/approvals/{ticket}")
    async def decide(ticket: str, decision: Decision, caller: SignedIn) -> dict[str, Any]:
        row = _to_decide(await writes.ticket(ticket), decision, caller)
        act = runner.approve if decision.type == "approve" else runner.reject
        if not await act(row, caller, decision.message or None):
            raise HTTPException(409, _GONE)
        now = await writes.ticket(ticket) or row
        is_again = now.state in UNDECIDED
        # It may have gone to another approver, or have an effect that its user has yet to confirm.
        is_theirs = _is_for(now, caller) and now.state != State.PROPOSED
        seen = now if is_theirs else row
        return views.for_approver(seen) | {"status": views.status(now), "asked_again": is_again}

    return router


_GONE = "That no longer waits: it has been decided or withdrawn, or has expired."


def _is_for(row: Work, caller: Caller) -> bool:
    is_named = caller.user == row.approver or row.approver_role in caller.roles
    return is_named and row.same is not None and are_shared(row.same, caller.claims)


def _to_decide(row: Work | None, decision: Decision, caller: Caller) -> Work:
    if row and row.whom and row.user_id == caller.user:
        raise HTTPException(403, "Nobody may decide their own request. You can withdraw it.")
    if row is None or not _is_for(row, caller):
        raise HTTPException(404, "Nothing with that ticket waits for you.")
    if row.state == State.PROPOSED:
        raise HTTPException(409, "That request has changed, and its user must confirm it first.")
    if row.state != State.WAITING or time.time() >= (row.expires_at or 0):
        raise HTTPException(409, _GONE)
    is_early = caller.received_at < (row.raised_at or 0)  # it was meant for what stood before
    if is_early or decision.digest not in (None, row.proposal["digest"]):
        raise HTTPException(409, "That request has changed. Read it again before you decide.")
    if decision.digest is None and row.has_changed:
        raise HTTPException(409, "That request has changed. Read it again, and send its `digest`.")
    return row
