"""A client of `POST /ag-ui`, which holds every stream against the protocol's types and order."""

import re
import uuid
from dataclasses import dataclass

from ag_ui.core import Event
from pydantic import TypeAdapter

from bulkheads.fleet.sdk import bearer
from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import user_token
from bulkheads.testing.in_process import http_to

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
        events = [_EVENT.validate_json(line.removeprefix("data: ")) for line in lines]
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


def message(content, id=None, role="user"):
    return {"id": id or uuid.uuid4().hex, "role": role, "content": content}


def file_part(name, base64, kind="image/png"):
    source = {"type": "data", "value": base64, "mimeType": kind}
    return {"type": "image", "source": source, "metadata": {"filename": name}}


class AgUi:
    def __init__(self, http, thread):
        self.http, self.thread = http, thread

    @classmethod
    def beside(cls, chat):
        """The same user and conversation as a harness in this process."""
        http, keys = http_to(chat._service.app), Keyring(chat._service.parts.settings)
        http.headers.update(bearer(user_token(keys, chat.user, chat.role)))
        return cls(http, chat.thread)

    @classmethod
    def of(cls, fleet, user="demo", role="customer", thread=None):
        """A user of a fleet's server."""
        return cls(fleet.chat(user, role).client.http.client, thread or str(uuid.uuid4()))

    def body(self, **given):
        return {"threadId": self.thread, "runId": uuid.uuid4().hex, "messages": [], **given}

    async def run(self, **given):
        return Stream.of(await self.http.post("/ag-ui", json=self.body(**given)))

    async def say(self, content, id=None, **props):
        return await self.run(messages=[message(content, id)], forwardedProps=props)

    async def send(self, *tasks, **props):
        return await self.run(forwardedProps={"tasks": list(tasks), **props})

    async def news(self):
        return await self.run(forwardedProps={"news": True})

    async def decide(self, interrupt, *decisions, **given):
        made = [{"type": each} if isinstance(each, str) else each for each in decisions]
        entry = {"interruptId": interrupt, "status": "resolved", "payload": {"decisions": made}}
        return await self.run(resume=[entry], **given)

    async def page(self, **query):
        response = await self.http.get(f"/conversations/{self.thread}/messages", params=query)
        return response.raise_for_status().json()

    async def texts(self):
        return [each["text"] for each in (await self.page())["messages"]]
