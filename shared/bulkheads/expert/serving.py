"""An expert on the wire: its graph, and the routes beside it."""

import asyncio
from contextvars import copy_context
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, FastAPI, HTTPException, Query, Request
from langgraph.graph import START, StateGraph
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime
from sqlalchemy import select
from typing_extensions import TypedDict  # with typing's, Python 3.11 serves no schema

from bulkheads.contract import Card, Result
from bulkheads.contract.card import WriteProbe
from bulkheads.contract.unknown import Finding, UnknownWrite
from bulkheads.errors import Refused
from bulkheads.expert import history, jobs
from bulkheads.expert.adapters.graph import threads
from bulkheads.expert.execute import execute
from bulkheads.expert.job_runs import run_job
from bulkheads.expert.replies import as_reply
from bulkheads.expert.service import Service, Unreachable
from bulkheads.expert.settling import settle, unknown_writes
from bulkheads.identity.auth import caller_of
from bulkheads.manifest import AUDIT_SCOPE, MEMORY_SCOPE
from bulkheads.server.app import SignedIn, make_app
from bulkheads.storage.tables import WriteRecord
from bulkheads.tracing import joining_graph, stop_tracing_in_process, untraced_graph


class Input(TypedDict, total=False):
    task: dict[str, Any]
    job: str
    """In place of a task: the ticket of a job that a poll has said to start."""


class Output(TypedDict):
    result: dict[str, Any]


class State(Input, Output):
    pass


def make_graph(service: Service) -> Pregel[Any, Any, Any, Any]:
    async def work(state: State, runtime: Runtime[Any]) -> dict[str, Any]:
        caller, here = caller_of(runtime, service.verifier), copy_context()
        if "job" in state and "task" not in state:
            await run_job(service, caller, str(state["job"]))
            return {}

        def on_text(text: str) -> None:
            here.run(runtime.stream_writer, {"text": text})  # it is called from a detached graph

        result = await execute(service, state.get("task"), caller, on_text)
        return {"result": result.model_dump(mode="json")}

    builder = StateGraph(State, input_schema=Input, output_schema=Output)
    builder.add_node("work", work)
    builder.add_edge(START, "work")
    graph = builder.compile(name=service.name).with_config(recursion_limit=10)
    if service.may_be_traced:
        return joining_graph(graph, service.settings)
    stop_tracing_in_process()  # a served expert has its process to itself
    return untraced_graph(graph)


def make_expert_app(service: Service) -> FastAPI:
    router = APIRouter()

    @router.get("/card")
    async def card() -> Card:
        try:
            await service.load_tools()
        except Unreachable as error:  # half a card would be taken for the whole
            raise HTTPException(503, f"{service.name} cannot reach {error}.") from None
        return service.card

    @router.get("/probes", dependencies=[_scope(AUDIT_SCOPE)])
    async def probes() -> dict[str, WriteProbe | None]:
        return service.blueprint.probes

    @router.post("/tasks")
    async def run_task(
        task: Annotated[Any, Body(embed=True)], caller: SignedIn, request: Request
    ) -> dict[str, Result]:
        """A typed task, without the wait in the run queue. Hanging up cancels it."""
        if _needs_a_run(service, task):
            raise HTTPException(409, "This route is for typed tasks. Send that task as a run.")
        work = asyncio.create_task(execute(service, task, caller))
        hang_up = asyncio.create_task(request.receive())  # type: ignore[arg-type,var-annotated]
        try:
            await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                raise HTTPException(499, "The caller hung up.")
            return {"result": work.result()}
        finally:
            work.cancel()
            hang_up.cancel()

    @router.post("/settle")
    async def settle_write(caller: SignedIn) -> dict[str, Result]:
        writes = any(each.kind == "write" for each in service.card.within(caller.scopes).operations)
        if caller.approval is None or not (writes or service.blueprint.unloaded):
            raise HTTPException(403, "Settling a write needs the token that approved it.")
        return {"result": await settle(service, caller.user, caller.approval.key)}

    @router.post("/jobs/{ticket}", dependencies=[Depends(_any_scope)])
    async def poll_job(ticket: str, caller: SignedIn) -> jobs.Poll:
        return await jobs.poll(service, caller, ticket)

    @router.delete("/jobs/{ticket}", dependencies=[Depends(_any_scope)])
    async def cancel_job(ticket: str, caller: SignedIn) -> jobs.Poll:
        return await jobs.poll(service, caller, ticket, cancel=True)

    @router.get("/unknown-writes", dependencies=[_scope(AUDIT_SCOPE)])
    async def list_unknown_writes() -> list[UnknownWrite]:
        """Every user's outside writes that broke off."""
        return await unknown_writes(service)

    @router.post("/unknown-writes/{key}", dependencies=[_scope(AUDIT_SCOPE)])
    async def close_unknown_write(key: str, finding: Finding, caller: SignedIn) -> Result:
        try:
            return await settle(service, caller.user, key, finding)
        except Refused as refusal:
            raise HTTPException(409, str(refusal)) from None

    @router.get("/memory", dependencies=[_scope(MEMORY_SCOPE)])
    async def show_memory(caller: SignedIn) -> dict[str, Any]:
        return await service.database.memory.load(caller.user)

    @router.delete("/memory", dependencies=[_scope(MEMORY_SCOPE)])
    async def forget(caller: SignedIn) -> dict[str, Any]:
        await service.database.memory.forget(caller.user)
        await history.forget(service.database, caller.user)
        await threads.forget(service.database, caller.user)
        await jobs.forget(service.database, caller.user)
        return {}

    @router.get("/audit", dependencies=[_scope(AUDIT_SCOPE)])
    async def audit(
        caller: SignedIn,
        limit: Annotated[int, Query(ge=1, le=1001)] = 100,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    ) -> list[dict[str, Any]]:
        """The writes made for the token's user, newest first.

        The orchestrator asks for one more than its page holds, to learn whether another follows.
        """
        newest = select(WriteRecord).order_by(WriteRecord.recorded_at.desc(), WriteRecord.key)
        newest = newest.limit(limit).offset(offset)
        async with service.database.read() as db:
            records = await db.scalars(newest.where(WriteRecord.user_id == caller.user))
            return [
                as_reply(record).data | {"result": record.result["status"]} for record in records
            ]

    return make_app(
        *(service.name, service.settings, service.verifier, service.running, router),
        deadline_seconds=service.manifest.limits.deadline_seconds,
    )


def _needs_a_run(service: Service, task: Any) -> bool:
    is_in_words = isinstance(task, dict) and task.get("instruction")
    return bool(is_in_words) or not service.manifest.direct_reads


async def _any_scope(caller: SignedIn) -> None:
    if not caller.scopes:
        raise HTTPException(403, "Following a job needs a scope at this expert.")


def _scope(scope: str) -> Any:
    """A route's dependency that refuses a token without this scope."""

    async def require(caller: SignedIn) -> None:
        if scope not in caller.scopes:
            raise HTTPException(403, f"This needs the scope {scope}.")

    return Depends(require)
