"""A model's server on loopback, which refuses what its provider is known to refuse."""

import json
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bulkheads.models.chat import chat_model
from bulkheads.settings import Settings

KEY = "made-up-key"
THOUGHT = "Private reasoning."
SIGNATURE = "c2lnbmVk"
INPUT, OUTPUT = 100, 30
"""The tokens of each reply, with its thinking."""


@dataclass
class Says:
    """A reply. A call's arguments may be text, and `ending` is in the provider's own words."""

    text: str = ""
    calls: list = field(default_factory=list)
    ending: str | None = None

    def written_calls(self):
        for name, arguments in self.calls:
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            yield uuid.uuid4().hex[:9], name, text


@dataclass
class Raw(Exception):
    """A response as it stands. A `body` in bytes is a stream."""

    status: int
    body: object


def halves(text):
    return [part for part in (text[: len(text) // 2], text[len(text) // 2 :]) if part]


def events(*each, named=False):
    lines = (f"event: {e.get('type')}\n" * named + f"data: {json.dumps(e)}\n\n" for e in each)
    return "".join(lines).encode()


def arrays(schema):
    """Each array that a JSON schema has, at any depth."""
    if isinstance(schema, dict) and str(schema.get("type")).lower() == "array":
        yield schema
    for each in schema.values() if isinstance(schema, dict) else schema:
        if isinstance(each, dict | list):
            yield from arrays(each)


class Server:
    """Subclasses give `model`, `check`, `whole`, `streamed` and `error`."""

    key_header = ("Authorization", f"Bearer {KEY}")
    stream_type = "text/event-stream"
    lacks = ()

    @property
    def traits(self):
        """What its user must declare."""
        return dict.fromkeys(self.lacks, False)

    def __init__(self):
        self.script()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def script(self, *replies):
        """The last reply is given to every further request."""
        self.replies, self.requests, self.refusals, self.streams = list(replies), [], [], 0

    def options(self):
        return {"base_url": self.url, "api_key": KEY}

    def chat(self, traits=None, **more):
        own = {"model_options": self.options() | more, "model_traits": traits or self.traits}
        return chat_model(Settings.only(model=self.model, **own))

    def require(self, condition, message):
        if not condition:
            self.refusals.append(message)
            raise Raw(400, self.error(400, message))

    def is_streamed(self, path, request):
        return request.get("stream")

    def answer(self, path, headers, request):
        self.requests.append(request)
        name, key = self.key_header
        if headers.get(name) != key:
            raise Raw(401, self.error(401, f"Incorrect API key provided: {headers.get(name)}"))
        self.check(path, request)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if isinstance(reply, Raw):
            return reply
        reply = Says(reply) if isinstance(reply, str) else reply
        if self.is_streamed(path, request):
            self.streams += 1
            return Raw(200, self.streamed(reply, request))
        return Raw(200, self.whole(reply))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        owner = self.server.owner
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            raw = owner.answer(self.path, self.headers, request)
        except Raw as refusal:
            raw = refusal
        is_stream = isinstance(raw.body, bytes)
        with suppress(ConnectionError):
            self.send_response(raw.status)
            self.send_header("Content-Type", owner.stream_type if is_stream else "application/json")
            self.end_headers()
            self.wfile.write(raw.body if is_stream else json.dumps(raw.body).encode())

    def log_message(self, *_):
        pass
