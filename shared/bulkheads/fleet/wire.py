"""One try at one request to an expert."""

import asyncio
from contextlib import suppress
from typing import Any

import httpx
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import ConflictError

from bulkheads.contract import Result, Task
from bulkheads.fleet.sdk import bearer

_cleanups: set[asyncio.Task[None]] = set()


async def send_task(client: LangGraphClient, task: Task, token: str, *, direct: bool) -> Result:
    """A run, unless `direct` offers the task to the route for typed reads and that takes it."""
    payload = {"task": task.model_dump(mode="json", exclude_defaults=True)}
    output = None
    if direct:
        with suppress(ConflictError):
            output = await client.http.post("/tasks", json=payload, headers=bearer(token))
    if output is None:
        output = await _run(client, task.expert, payload, token)
    return Result.model_validate(output["result"])


async def send_settle(client: LangGraphClient, token: str) -> Result:
    output = await client.http.post("/settle", json=None, headers=bearer(token))
    return Result.model_validate(output["result"])


async def _run(client: LangGraphClient, graph: str, payload: dict[str, Any], token: str) -> Any:
    headers = bearer(token)
    thread = (await client.threads.create(headers=headers))["thread_id"]
    try:
        # Stream, then join: `runs.wait` polls, and a stream alone can miss any of its events.
        run = {"run_id": ""}
        async for _ in client.runs.stream(
            thread,
            graph,
            input=payload,
            stream_mode="values",  # Aegra keeps for `join` only what was streamed
            on_disconnect="cancel",
            durability="exit",
            headers=headers,
            on_run_created=lambda made: run.update(run_id=made["run_id"]),
        ):
            pass
        try:
            return await client.runs.join(thread, run["run_id"], headers=headers)
        except httpx.HTTPError as error:  # even a refused connection: the run has been made
            raise httpx.ReadError("The run's result was lost.") from error
    finally:
        cleanup = asyncio.create_task(_delete(client, thread, token))
        _cleanups.add(cleanup)
        cleanup.add_done_callback(_cleanups.discard)


async def _delete(client: LangGraphClient, thread: str, token: str) -> None:
    with suppress(Exception):  # an expert that is down keeps the thread until it expires
        async with asyncio.timeout(10):
            await client.threads.delete(thread, headers=bearer(token))


async def finish_cleanups() -> None:
    await asyncio.gather(*_cleanups)
