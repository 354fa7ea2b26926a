"""A user's side of the orchestrator, in plain langgraph-sdk."""

import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

import httpx

from bulkheads.errors import BulkheadsError
from bulkheads.fleet.sdk import connect
from bulkheads.settings import ORCHESTRATOR

if TYPE_CHECKING:
    from langgraph_sdk.schema import RunCreateMetadata

Output = dict[str, Any]
_OUTPUT_KEYS = ("messages", "results", "active_expert", "planner", "trace", "cost")


class Conversation:
    """One thread. Each method returns the output, with `__interrupt__` while approval waits."""

    def __init__(
        self,
        url: str,
        token: str,
        thread: str | None = None,
        on_result: Callable[[dict[str, Any]], None] | None = None,
        on_text: Callable[[str, bool], None] | None = None,
    ) -> None:
        self.client = connect(url, token)
        self.thread = thread or str(uuid.uuid4())
        self._url = url
        self._on_result, self._on_text = on_result, on_text
        self.streamed = ""
        """What the last run streamed of its message, before it had the whole."""
        self._interrupt: str | None = None

    async def say(self, text: str | list[dict[str, Any]], **more: Any) -> Output:
        return await self._run(input={"messages": [{"role": "user", "content": text}], **more})

    async def send(self, *tasks: dict[str, Any], **more: Any) -> Output:
        return await self._run(input={"tasks": list(tasks), **more})

    async def decide(self, *decisions: str | dict[str, Any]) -> Output:
        """Answer the pending approval: "approve", "reject" or a whole decision, for each action."""
        answer = {"decisions": [{"type": d} if isinstance(d, str) else d for d in decisions]}
        # By its id, an answer can meet only the interrupt that it was meant for.
        resume = {self._interrupt: answer} if self._interrupt else answer
        return await self._run(command={"resume": resume})

    async def news(self) -> Output:
        return await self._run(input={"news": True})

    async def request(self, method: str, path: str, **options: Any) -> Any:
        """One of the orchestrator's own routes."""
        async with self._explained():
            response = await self.client.http.client.request(method, path, **options)
            return response.raise_for_status().json()

    async def aclose(self) -> None:
        await self.client.aclose()

    async def _run(self, **request: Any) -> Output:
        async with self._explained():
            await self.client.threads.create(thread_id=self.thread, if_exists="do_nothing")
            self.streamed = ""
            made: list[RunCreateMetadata] = []  # from a header, since a stream can miss events
            async for part in self.client.runs.stream(
                self.thread,
                ORCHESTRATOR,
                stream_mode=["custom", "messages-tuple"] if self._on_text else "custom",
                on_disconnect="cancel",
                on_run_created=made.append,
                **request,
            ):
                if part.event == "error":
                    raise BulkheadsError(f"The orchestrator failed: {part.data}. See its log.")
                self._take(part.event, part.data)
            run = made[0]["run_id"]
            # On `langgraph dev`, joining a run that has ended takes half a second.
            if (await self.client.runs.get(self.thread, run))["status"] in ("pending", "running"):
                await self.client.runs.join(self.thread, run)
            # Joining an interrupted run gives only the interrupt, so the rest is read afterwards.
            state: Any = await self.client.threads.get_state(self.thread)
        values = state["values"]
        interrupts = [each for task in state["tasks"] for each in task["interrupts"]]
        self._interrupt = interrupts[0]["id"] if interrupts else None
        output = {key: values.get(key) for key in _OUTPUT_KEYS} | {"thread_id": self.thread}
        return output | ({"__interrupt__": interrupts} if interrupts else {})

    def _take(self, event: str, data: Any) -> None:
        if event == "custom" and self._on_result and not self.streamed:
            self._on_result(data["result"])
        if event == "messages" and self._on_text:
            chunk = data[0]
            if chunk["type"] == "AIMessageChunk" and chunk.get("chunk_position") != "last":
                self._on_text(chunk["content"], not self.streamed)
                self.streamed += chunk["content"]

    @asynccontextmanager
    async def _explained(self) -> AsyncIterator[None]:
        try:
            yield
        except httpx.HTTPStatusError as error:
            response = error.response
            raise BulkheadsError(
                f"The orchestrator refused (HTTP {response.status_code}): {_reason(response)}"
            ) from error
        except httpx.TransportError as error:
            raise BulkheadsError(
                f"The orchestrator at {self._url} does not answer. Start it with `bulkheads up`."
            ) from error


def _reason(response: httpx.Response) -> str:
    """LangGraph's servers put it under `detail`, and Aegra under `message`."""
    try:
        body = response.json()
        if isinstance(faults := body.get("detail"), list):  # of a request that is not valid
            return "; ".join(map(_fault, faults[:5]))
        return str(faults or body["message"])[:4000]
    except (ValueError, AttributeError, KeyError, TypeError):
        return response.text[:500]


def _fault(fault: dict[str, Any]) -> str:
    field = ".".join(map(str, fault["loc"][1:]))
    return f"{field}: {fault['msg'].removeprefix('Value error, ')}"
