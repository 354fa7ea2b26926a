"""A run that a LangGraph server starts, on a thread."""

import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from langchain_core.runnables import RunnableConfig

from bulkheads.errors import BulkheadsError
from bulkheads.identity.auth import caller_from
from bulkheads.orchestrator.conversation.events import Asked, Replied
from bulkheads.orchestrator.conversation.store import parse
from bulkheads.orchestrator.run import Parts, Run, running
from bulkheads.tracing import Graph


@asynccontextmanager
async def served_run(
    parts: Parts, graph: Graph, input: Any, config: RunnableConfig | None
) -> AsyncIterator[tuple[Run, RunnableConfig]]:
    """Returns the run, and the configuration to run the graph with."""
    config = config or {}
    given = (graph.config or {}).get("configurable", {}) | config.get("configurable", {})
    caller = caller_from(given.get("langgraph_auth_user"), parts.verifier)
    thread = str(given.get("thread_id") or uuid.uuid4())
    async with running(parts, caller, thread) as run:
        # The server has let this run through, so its user is the thread's owner.
        if await parts.owners.claim(thread, caller.owner) != caller.owner:
            parts.listener.note_turned_away(caller.user, "thread_not_found")
            raise BulkheadsError("Thread not found.")
        run.has_thread, run.is_from_checkpoint = True, bool(given.get("checkpoint_id"))
        run.id = str(given["run_id"]) if given.get("run_id") else None
        run.is_spent = await _is_spent(run)
        replied = run.view.turn.last(Replied) if run.view.turn else None
        is_overtaken = run.is_spent or (replied and caller.received_at < replied.at)
        if run.is_from_checkpoint and input is not None and is_overtaken:
            # Its client could not know of that reply, so it does not mean to branch from before it.
            latest = {k: v for k, v in config["configurable"].items() if k != "checkpoint_id"}
            config, run.is_from_checkpoint = {**config, "configurable": latest}, False
        yield run, config
        if run.published_event is not None:
            run.log.row.thread_head = run.published_event


async def _is_spent(run: Run) -> bool:
    """After a crash, a server starts runs again: late, and even some that had ended."""
    turn, row = run.view.turn, run.log.row
    if not (run.id and turn) or turn.asked.at < run.caller.received_at:
        return False
    if turn.asked.run_id == run.id:
        return turn.last(Replied) is not None
    async for stored in run.log.store.walk(row.id, turn.asked.parent):
        event = parse(stored)
        if isinstance(event, Asked) and event.run_id == run.id:
            return True
        if event.at < run.caller.received_at:
            break
    return False
