"""A client of `POST /ag-ui`, which holds every stream against the protocol's types and order."""

import re
import uuid
from dataclasses import dataclass

import httpx
from ag_ui.core import Event
from pydantic import TypeAdapter

from bulkheads.fleet.sdk import bearer
from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import user_token
from tests.fleets import eventually
from tests.stand_ins.live_transport import LiveTransport

_EVENT = TypeAdapter(Event)
_LETTERS = {
    "RUN_STARTED": "S",
    "TEXT_MESSAGE_START": "<",
    "TEXT_MESSAGE_CONTENT": "t",
    "TEXT_MESSAGE_END": ">",
    "CUSTOM": "",
    "RUN_FINISHED": "F",
    "RUN_ERROR": "E",
}


@dataclass
class Stream:
    events: list

    @classmethod
    def of(cls, response):
        assert response.status_code == 200, response.text
        lines = (line for line in response.text.split("\n\n") if line.startswith("data: "))
        return cls.checked([_event(line) for line in lines])

    @classmethod
    def checked(cls, events):
        order = "".join(_LETTERS[event.type.value] for event in events)
        assert re.fullmatch(r"S(<t+>)*F|(S(<t+>)*(<t+)?)?E", order), order
        return cls(events)

    @property
    def pieces(self):
        return [each.delta for each in self.events if each.type == "TEXT_MESSAGE_CONTENT"]

    @property
    def text(self):
        return "".join(self.pieces)

    @property
    def results(self):
        return [each.value["result"] for each in self.events if each.type == "CUSTOM"]

    @property
    def output(self):
        return self.events[-1].result

    @property
    def interrupt(self):
        [one] = getattr(self.events[-1].outcome, "interrupts", [None])
        return one


def _event(line):
    return _EVENT.validate_json(line.removeprefix("data: "))


def in_process(chat):
    """An HTTP client of a harness's orchestrator, signed in as its user."""
    keys = Keyring(chat._service.parts.settings)
    signed_in = bearer(user_token(keys, chat.user, chat.role, claims=chat.claims))
    transport = LiveTransport(chat._service.app)
    return httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1", headers=signed_in)


def message(content, id=None, role="user"):
    return {"id": id or uuid.uuid4().hex, "role": role, "content": content}


def file_part(name, base64, kind="image/png"):
    source = {"type": "data", "value": base64, "mimeType": kind}
    return {"type": "image", "source": source, "metadata": {"filename": name}}


class AgUi:
    def __init__(self, http, thread):
        self.http, self.thread = http, thread
        self.on_event = lambda event: None

    @classmethod
    def beside(cls, chat):
        """The same user and conversation as a harness in this process."""
        return cls(in_process(chat), chat.thread)

    @classmethod
    def of(cls, fleet, user="demo", role="customer", thread=None):
        """A user of a fleet's server."""
        return cls(fleet.chat(user, role).client.http.client, thread or str(uuid.uuid4()))

    def body(self, **given):
        return {"threadId": self.thread, "runId": uuid.uuid4().hex, "messages": [], **given}

    async def run(self, **given):
        events, unread = [], ""
        async with self.http.stream("POST", "/ag-ui", json=self.body(**given)) as response:
            assert response.status_code == 200, await response.aread()
            async for text in response.aiter_text():
                *whole, unread = (unread + text).split("\n\n")
                for line in (each for each in whole if each.startswith("data: ")):
                    events.append(_event(line))
                    self.on_event(events[-1])
        return Stream.checked(events)

    async def send_and_leave(self, **given):
        """Close the connection before any event has come."""
        async with self.http.stream("POST", "/ag-ui", json=self.body(**given)) as response:
            assert response.status_code == 200

    async def stop(self):
        return await self.http.post(f"/conversations/{self.thread}/stop")

    async def at_rest(self):
        async def is_at_rest():
            return not (await self.page())["is_running"]

        await eventually(is_at_rest, 30)

    async def say(self, content, id=None, **props):
        return await self.run(messages=[message(content, id)], forwardedProps=props)

    async def send(self, *tasks, **props):
        return await self.run(forwardedProps={"tasks": list(tasks), **props})

    async def news(self):
        return await self.run(forwardedProps={"news": True})

    def resume(self, interrupt, *decisions):
        made = [{"type": each} if isinstance(each, str) else each for each in decisions]
        return [{"interruptId": interrupt, "status": "resolved", "payload": {"decisions": made}}]

    async def decide(self, interrupt, *decisions, **given):
        return await self.run(resume=self.resume(interrupt, *decisions), **given)

    async def until_it_holds(self, text):
        async def holds():
            return text in (await self.http.get(f"/conversations/{self.thread}/messages")).text

        await eventually(holds, 30)

    async def page(self, **query):
        response = await self.http.get(f"/conversations/{self.thread}/messages", params=query)
        return response.raise_for_status().json()

    async def texts(self):
        return [each["text"] for each in (await self.page())["messages"]]
