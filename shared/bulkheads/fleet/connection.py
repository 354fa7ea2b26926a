"""The HTTP requests to one expert, over langgraph-sdk. Each method tries once, and may raise."""

import asyncio
from contextlib import suppress
from typing import Any, Self
from urllib.parse import quote

import httpx
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import ConflictError

from bulkheads.contract import Card, Result, Task
from bulkheads.contract.caps import OnText
from bulkheads.contract.envelope import Envelope, pack
from bulkheads.contract.values import unstorable
from bulkheads.fleet.sdk import TooOld, bearer, connect, naming_wrong_server
from bulkheads.manifest import Manifest
from bulkheads.version import TOO_OLD, is_too_old

_EXPERT = "Bulkheads expert. For another kind of agent, set `protocol` in its manifest"


class Connection:
    def __init__(self, client: LangGraphClient) -> None:
        self.client = client
        self._cleanups: set[asyncio.Task[None]] = set()
        self._is_recent = False

    @classmethod
    def open(cls, url: str, manifest: Manifest) -> Self:
        return cls(connect(url, max_bytes=8_000_000 + 4 * manifest.limits.data_bytes))

    async def send_task(
        self,
        task: Task,
        token: str,
        *,
        envelope: Envelope,
        direct: bool,
        on_text: OnText | None = None,
    ) -> Result:
        """Send the task as a run. With `direct`, offer it to the route for typed tasks first."""
        await self._refuse_if_too_old(token)
        payload = {"task": pack(task, envelope)}
        output = None
        with naming_wrong_server(_EXPERT, or_garbled=False):
            if direct:
                with suppress(ConflictError):
                    headers = bearer(token)
                    output = await self.client.http.post("/tasks", json=payload, headers=headers)
            if output is None:
                output = await self._run(task.expert, payload, token, on_text)
        result = Result.model_validate(output["result"])
        if result.status == "pending":
            if not result.ticket:
                raise ValueError("A pending result needs a ticket.")
            with suppress(httpx.HTTPError):  # a later poll starts it
                await self.poll(task.expert, result.ticket, token)
        return result

    async def poll(self, graph: str, ticket: str, token: str, *, cancel: bool = False) -> Result:
        """Ask how a job is doing, and start its run if the expert says so."""
        path = f"/jobs/{quote(ticket, safe='')}"
        output = await self.request("DELETE" if cancel else "POST", path, token)
        if output["start"]:
            await self._start_job(graph, ticket, token)
        return Result.model_validate(output["result"])

    async def settle(self, token: str) -> Result:
        await self._refuse_if_too_old(token)
        output = await self.client.http.post("/settle", json=None, headers=bearer(token))
        return Result.model_validate(output["result"])

    async def card(self, token: str) -> Card:
        with naming_wrong_server(_EXPERT):
            return Card.model_validate(await self._json("GET", "/card", token))

    async def revision(self, token: str) -> str:
        with naming_wrong_server(_EXPERT):
            health = await self._json("GET", "/health", token)
            revision = str(health["revision"])
        self._is_recent = not is_too_old(health.get("version"))
        if not self._is_recent:
            raise TooOld(f"It {TOO_OLD}.")
        return revision

    async def request(self, method: str, path: str, token: str, json: Any = None) -> Any:
        await self._refuse_if_too_old(token)
        return await self._json(method, path, token, json)

    async def aclose(self) -> None:
        await asyncio.gather(*self._cleanups)
        await self.client.aclose()

    async def _refuse_if_too_old(self, token: str) -> None:
        """Ask for the expert's version before its first request, and until it is good."""
        if self._is_recent:
            return
        try:
            await self.revision(token)
        except (httpx.TransportError, httpx.HTTPStatusError) as error:  # nothing else was sent
            raise httpx.ConnectError("It did not state its version.") from error

    async def _json(self, method: str, path: str, token: str, json: Any = None) -> Any:
        http = self.client.http.client
        response = await http.request(method, path, headers=bearer(token), json=json)
        return response.raise_for_status().json()

    async def _run(
        self, graph: str, payload: dict[str, Any], token: str, on_text: OnText | None
    ) -> Any:
        client, headers = self.client, bearer(token)
        try:
            thread = (await client.threads.create(headers=headers))["thread_id"]
        except httpx.TransportError as error:  # the task itself has not been sent
            raise httpx.ConnectError("No thread was made.") from error
        try:
            # Stream, then join: `runs.wait` polls, and a stream alone can miss any of its events.
            run = {"run_id": ""}
            async for part in client.runs.stream(
                thread,
                graph,
                input=payload,
                # Aegra keeps for `join` only the values that were streamed.
                stream_mode=["values", "custom"] if on_text else "values",
                on_disconnect="cancel",
                durability="exit",
                headers=headers,
                on_run_created=lambda made: run.update(run_id=made["run_id"]),
            ):
                match part.event, part.data:
                    case "custom", {"text": str(text)} if on_text and not unstorable(text):
                        on_text(text)
            return await self._join(thread, run["run_id"], token)
        finally:
            cleanup = asyncio.create_task(self._delete(thread, token))
            self._cleanups.add(cleanup)
            cleanup.add_done_callback(self._cleanups.discard)

    async def _join(self, thread: str, run: str, token: str) -> Any:
        try:
            with suppress(httpx.TransportError):  # any other replica can tell it too
                return await self.client.runs.join(thread, run, headers=bearer(token))
            return await self.client.runs.join(thread, run, headers=bearer(token))
        except httpx.HTTPError as error:  # even a refused connection: the run has been made
            raise httpx.ReadError("The run's result was lost.") from error

    async def _start_job(self, graph: str, ticket: str, token: str) -> None:
        """With no thread, since the job's record holds all that is left of it."""
        await self.client.runs.create(None, graph, input={"job": ticket}, headers=bearer(token))

    async def _delete(self, thread: str, token: str) -> None:
        with suppress(Exception):  # an expert that is down keeps the thread until it expires
            async with asyncio.timeout(10):
                await self.client.threads.delete(thread, headers=bearer(token))
