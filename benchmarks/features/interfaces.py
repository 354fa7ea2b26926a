"""The same few acts through each interface, as its documentation has a caller do them."""

import asyncio
import base64
import json
import os
import uuid
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Protocol
from unittest.mock import patch

import bulkheads
from benchmarks.features.script import CHECKSUM
from benchmarks.fleet import streamed
from bulkheads.contract import Attachment, Task
from bulkheads.fleet.sdk import bearer, connect
from bulkheads.settings import ORCHESTRATOR
from tests.fleets import Fleet
from tests.stand_ins.ag_ui_client import AgUi, Stream, file_part

Json = dict[str, Any]
CALLER = "bench"
"""The service that calls through `Fleet`."""
_POLL_SECONDS = 0.1


class Interface(Protocol):
    """Each act is on a new conversation, and returns its task's final result."""

    async def call(self, user: str, role: str, task: Json) -> Json:
        """Send a typed task, approve its write, and wait for its job."""

    async def call_with_approver(self, user: str, task: Json, approver: str) -> Json:
        """The user confirms a write, and a member of staff finds it and approves it."""

    async def ask(self, user: str, expert: str, words: str) -> Json: ...

    async def send_file(self, user: str, path: Path) -> Json: ...


class OverHttp(ABC):
    """The orchestrator's two ways in share the routes for jobs and approvers."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self.client = fleet, connect(fleet.urls()[ORCHESTRATOR])
        self.http = self.client.http.client

    @abstractmethod
    async def turn(self, thread: str, *, content: Any = None, tasks: Any = None) -> list[Json]:
        """Make a request, approve all that it proposes, and return its results."""

    @abstractmethod
    async def open(self, thread: str) -> list[str]:
        """The texts that a page would show first."""

    @abstractmethod
    def file_part(self, name: str, content: str) -> Json: ...

    def sign_in(self, user: str, role: str = "customer") -> None:
        self.http.headers.update(bearer(self._fleet.token(user, role)))

    async def call(self, user: str, role: str, task: Json) -> Json:
        return await self._outcome(await self._request(user, role, tasks=[task]))

    async def call_with_approver(self, user: str, task: Json, approver: str) -> Json:
        waiting = await self._request(user, "customer", tasks=[task])
        self.sign_in(approver, "staff")
        [asked] = [each for each in await self.get("/approvals") if each["requester"] == user]
        decision = {"type": "approve", "digest": asked["digest"]}
        (await self.http.post(f"/approvals/{asked['ticket']}", json=decision)).raise_for_status()
        self.sign_in(user)
        return await self._outcome(waiting)

    async def ask(self, user: str, expert: str, words: str) -> Json:
        return await self._request(user, "customer", content=words)

    async def send_file(self, user: str, path: Path) -> Json:
        file = self.file_part(path.name, base64.b64encode(path.read_bytes()).decode())
        content = [{"type": "text", "text": CHECKSUM}, file]
        return await self._request(user, "customer", content=content)

    async def get(self, path: str) -> Any:
        return (await self.http.get(path)).raise_for_status().json()

    async def _request(self, user: str, role: str, **request: Any) -> Json:
        self.sign_in(user, role)
        [result] = await self.turn(str(uuid.uuid4()), **request)
        return result

    async def _outcome(self, result: Json) -> Json:
        if result["status"] != "pending":
            return result
        while (found := await self.get(f"/pending/{result['ticket']}"))["status"] == "pending":
            await asyncio.sleep(_POLL_SECONDS)
        return found["result"]


class ByAgUi(OverHttp):
    async def turn(self, thread: str, *, content: Any = None, tasks: Any = None) -> list[Json]:
        chat = AgUi(self.http, thread)
        stream: Stream = await (chat.send(*tasks) if tasks else chat.say(content))
        if card := stream.interrupt:
            stream = await chat.decide(card.id, *["approve"] * len(tasks))
        return stream.output["results"]

    async def open(self, thread: str) -> list[str]:
        return await AgUi(self.http, thread).texts()

    def file_part(self, name: str, content: str) -> Json:
        return file_part(name, content, "image/jpeg")


class ByLangGraph(OverHttp):
    async def turn(self, thread: str, *, content: Any = None, tasks: Any = None) -> list[Json]:
        await self.client.threads.create(thread_id=thread, if_exists="do_nothing")
        given = {"tasks": tasks} if tasks else {"messages": [{"role": "user", "content": content}]}
        values = await streamed(self.client, thread, input=given)
        for card in values.get("__interrupt__", []):
            answer = {card["id"]: {"decisions": [{"type": "approve"}] * len(tasks)}}
            values = await streamed(self.client, thread, command={"resume": answer})
        return values["results"]

    async def open(self, thread: str) -> list[str]:
        state = await self.client.threads.get_state(thread)
        return [each["content"] for each in state["values"]["messages"]]

    def file_part(self, name: str, content: str) -> Json:
        return {"type": "image", "mime_type": "image/jpeg", "base64": content, "filename": name}


class ByFleet:
    """It calls the experts directly, so it has no planner, no inbox and no conversation."""

    def __init__(self, fleet: Fleet) -> None:
        with patch.dict(os.environ, fleet.shell, clear=True):
            self._experts = bulkheads.Fleet(CALLER)

    async def call(self, user: str, role: str, task: Json, **approver: Any) -> Json:
        experts = self._experts.acting_for(user, role)
        result = await experts.send(Task(**task))
        if result.status == "needs_approval":
            result = await experts.apply(result.expert, result.proposals[0], **approver)
        if result.status == "pending":
            result = await experts.wait(result.ticket)
        return result.model_dump()

    async def call_with_approver(self, user: str, task: Json, approver: str) -> Json:
        return await self.call(user, "customer", task, approved_by=approver, roles=["staff"])

    async def ask(self, user: str, expert: str, words: str) -> Json:
        return (await self._experts.acting_for(user).ask(expert, words)).model_dump()

    async def send_file(self, user: str, path: Path) -> Json:
        file = Attachment.of(path.name, "image/jpeg", path.read_bytes())
        task = Task(expert="files", operation="checksum", attachments=[file])
        return (await self._experts.acting_for(user).send(task)).model_dump()


class ByCommand:
    """Each command is a new process, so its time includes Python's start."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    async def call(self, user: str, role: str, task: Json) -> Json:
        return self._call(user, task, "--role", role, "--wait")

    async def call_with_approver(self, user: str, task: Json, approver: str) -> Json:
        ticket = self._call(user, task)["ticket"]
        self._json(approver, "approvals", "approve", ticket, "--role", "staff", "--yes")
        return self._json(user, "pending", "show", ticket, "--wait")["result"]

    async def ask(self, user: str, expert: str, words: str) -> Json:
        return self._json(user, "ask", words)["results"][0]

    async def send_file(self, user: str, path: Path) -> Json:
        return self._json(user, "ask", CHECKSUM, "--attach", path)["results"][0]

    def load(self, expert: str, path: Path) -> str:
        return self._fleet.cli("import", expert, path).stdout

    def _call(self, user: str, task: Json, *more: str) -> Json:
        named, arguments = (task["expert"], task["operation"]), json.dumps(task["arguments"])
        return self._json(user, "call", *named, "--args", arguments, "--yes", *more)

    def _json(self, user: str, *arguments: Any) -> Any:
        return self._fleet.json(*arguments, "--user", user)
