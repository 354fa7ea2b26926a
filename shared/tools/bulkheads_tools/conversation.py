"""A user's side of the orchestrator, by `POST /ag-ui` and the routes beside it."""

import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import httpx

from bulkheads.contract.caps import RETRACTION
from bulkheads.contract.returned import ReturnedFile, safe_name
from bulkheads.errors import BulkheadsError
from bulkheads.fleet.sdk import connect

Output = dict[str, Any]
Json = dict[str, Any]


class Conversation:
    """One conversation. A run returns the graph's output, and cancelling it stops the run.

    That has `__interrupt__` while approval waits. Its `messages` are the replies that this client
    has been sent.
    """

    def __init__(
        self,
        url: str,
        token: str,
        thread: str | None = None,
        on_result: Callable[[Json], None] | None = None,
        on_text: Callable[[str, bool], None] | None = None,
    ) -> None:
        self.client = connect(url, token)
        self.thread = thread or str(uuid.uuid4())
        self._url = url
        self._on_result, self._on_text = on_result, on_text
        self.streamed = ""
        """What the last run gave `on_text` of its message, before it had the whole."""
        self._interrupt: str | None = None
        self._replies: list[Json] = []

    async def say(self, text: str | list[Json], **more: Any) -> Output:
        """`text` may be a list of AG-UI's content parts."""
        message = {"id": str(uuid.uuid4()), "role": "user", "content": text}
        return await self._run(messages=[message], forwardedProps=more)

    async def send(self, *tasks: Json, **more: Any) -> Output:
        return await self._run(forwardedProps={"tasks": list(tasks), **more})

    async def decide(self, *decisions: str | Json) -> Output:
        """Answer the pending approval: "approve", "reject" or a whole decision, for each action."""
        answer = {"decisions": [{"type": d} if isinstance(d, str) else d for d in decisions]}
        entry = {"interruptId": self._interrupt, "status": "resolved", "payload": answer}
        return await self._run(resume=[entry])

    async def news(self) -> Output:
        return await self._run(forwardedProps={"news": True})

    async def read(self) -> tuple[list[Json], list[Json]]:
        """All its messages, as a LangGraph thread holds them, and all its turns."""
        path, pages = f"/conversations/{self.thread}/messages", list[Json]()
        while not pages or pages[0]["before"]:
            place = {"before": pages[0]["before"]} if pages else {}
            pages.insert(0, await self.request("GET", path, params={"limit": 200, **place}))
        said = [_message(m["id"], m["role"], m["text"]) for page in pages for m in page["messages"]]
        return said, [turn for page in pages for turn in page["turns"]]

    async def last_files(self) -> list[Json]:
        """The files that experts have returned in its last turn."""
        path = f"/conversations/{self.thread}/messages"
        turns = (await self.request("GET", path, params={"limit": 1}))["turns"]
        return list(turns[-1]["files"]) if turns else []

    async def download(self, files: list[Json]) -> list[ReturnedFile]:
        """The content of files that a turn, or pending work, lists."""
        found = []
        async with self._explained():
            for each in files:
                response = (await self.client.http.client.get(each["path"])).raise_for_status()
                found.append(ReturnedFile(safe_name(each["name"]), response.content))
        return list(dict.fromkeys(found))

    async def request(self, method: str, path: str, **options: Any) -> Any:
        """One of the orchestrator's own routes."""
        async with self._explained():
            response = await self.client.http.client.request(method, path, **options)
            return response.raise_for_status().json()

    async def aclose(self) -> None:
        await self.client.aclose()

    async def _run(self, **request: Any) -> Output:
        given = {"threadId": self.thread, "runId": str(uuid.uuid4()), "messages": [], **request}
        self.streamed, text, last = "", "", Json()
        async with self._explained():
            async for part in self.client.http.stream("/ag-ui", "POST", json=given):
                match last := part.data:
                    case {"type": "CUSTOM", "name": "result"}:
                        self._take_result(last["value"]["result"])
                    case {"type": "TEXT_MESSAGE_CONTENT", "delta": piece}:
                        text += piece
                        if not last.get("metadata", {}).get("is_last"):
                            self._take_text(piece)
                    case {"type": "TEXT_MESSAGE_END", "messageId": id}:
                        text, standing = "", text.rpartition(RETRACTION)[2]
                        self._replies.append(_message(id, "assistant", standing))
        if last.get("type") != "RUN_FINISHED":
            raise BulkheadsError(last.get("message", "The orchestrator broke off its reply."))
        if last["outcome"]["type"] == "cancelled":
            raise BulkheadsError("The request was stopped from somewhere else.")
        pauses = last["outcome"].get("interrupts", [])
        interrupts = [{"id": each["id"], "value": each["metadata"]} for each in pauses]
        return self._output({"messages": [*self._replies], **last["result"]}, interrupts)

    def _take_result(self, result: Json) -> None:
        if self._on_result and not self.streamed:
            self._on_result(result)

    def _take_text(self, piece: str) -> None:
        if self._on_text:
            self._on_text(piece, not self.streamed)
            self.streamed += piece

    def _output(self, values: Json, interrupts: list[Json]) -> Output:
        self._interrupt = interrupts[0]["id"] if interrupts else None
        output = values | {"thread_id": self.thread}
        return output | ({"__interrupt__": interrupts} if interrupts else {})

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


def _message(id: str, role: str, text: str) -> Json:
    return {"type": "human" if role == "user" else "ai", "id": id, "content": text}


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
