"""How a request ends when a store is frozen, or the server stops, and what `/ready` then says."""

import asyncio
import signal
import socket

import pytest
from fastapi import FastAPI
from fastapi.responses import StreamingResponse

from bulkheads import Expert
from bulkheads.expert.serving import make_expert_app
from bulkheads.server import exchanges
from bulkheads.testing.harness import make_service
from bulkheads.testing.in_process import http_to

EVENTS, JSON = "text/event-stream", "application/json"


class Surroundings:
    """Stands for `Readiness`."""

    def __init__(self, *, silent=(), is_stopping=False):
        self.silent, self.is_stopping, self.asked = list(silent), is_stopping, 0

    async def silent_stores(self):
        self.asked += 1
        return self.silent


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(exchanges, "_LOOK_SECONDS", 0.01)
    monkeypatch.setattr(exchanges, "_GRACE_SECONDS", 0)


async def ask(surroundings, path, kind=None, first="", until=lambda: False, method="GET"):
    async def body():
        yield first
        while not until():
            await asyncio.sleep(0.01)
        yield "the end"

    app = FastAPI()
    app.add_middleware(exchanges.Exchanges, surroundings, 0)

    @app.api_route(path, methods=[method])
    async def route():
        return StreamingResponse(body(), media_type=kind) if kind else [x async for x in body()]

    async with http_to(app) as http, asyncio.timeout(60):
        return await http.request(method, path)


async def test_a_request_past_its_deadline_on_a_silent_store_gets_an_error_of_its_own_form():
    frozen = Surroundings(silent=["database"])
    plain = await ask(frozen, "/threads")
    stream = await ask(frozen, "/threads/t/runs/r/stream", EVENTS, "event: metadata\n\n")
    join = await ask(frozen, "/threads/t/runs/r/join", JSON, "\n")
    assert (plain.status_code, "does not answer" in plain.json()["detail"]) == (504, True)
    assert stream.text.startswith("event: metadata\n\nevent: error\ndata: ")
    assert "does not answer" in join.json()["__error__"]["message"]


async def test_an_ag_ui_stream_is_given_up_with_its_own_error_and_outlasts_a_stop():
    frozen = await ask(Surroundings(silent=["database"]), "/ag-ui", EVENTS, method="POST")
    assert frozen.text.startswith('data: {"type": "RUN_ERROR", "message": "The service')
    stopping = Surroundings(is_stopping=True)
    ended = await ask(stopping, "/ag-ui", EVENTS, until=lambda: stopping.asked > 3, method="POST")
    assert ended.text == "the end"


async def test_a_long_request_is_left_alone_while_the_stores_answer():
    well = Surroundings()
    response = await ask(well, "/threads/t/stream", EVENTS, until=lambda: well.asked > 3)
    assert (response.text, response.headers.get("connection")) == ("the end", None)


async def test_a_stopping_server_finishes_a_runs_stream_and_breaks_off_an_endless_one():
    stopping = Surroundings(is_stopping=True)
    run = await ask(stopping, "/threads/t/runs/stream", EVENTS, until=lambda: stopping.asked > 3)
    assert (run.text, run.headers["connection"]) == ("the end", "close")
    with pytest.raises(AssertionError):  # httpx's, for a response that was not completed
        await ask(stopping, "/threads/t/stream", EVENTS)


@pytest.fixture
def deaf_port():
    """It takes connections and never answers, as a frozen server's does."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def expert_app(folder, **settings):
    expert, manifest = Expert("idle", "Does nothing."), {"url": "http://127.0.0.1"}
    return make_expert_app(make_service(expert, folder, manifest, None, **settings))


async def test_ready_names_each_store_that_is_silent(tmp_path, deaf_port):
    where = f"secret@127.0.0.1:{deaf_port}"
    app = expert_app(tmp_path, REDIS_URI=f"redis://:{where}", POSTGRES_URI=f"postgres://a:{where}")
    async with app.router.lifespan_context(app), http_to(app) as http:
        ready, alive = await http.get("/ready"), await http.get("/health")
    assert (ready.status_code, alive.status_code) == (503, 200)
    assert ready.json()["faults"] == ["the server's Postgres", "the server's Redis"]
    assert "secret" not in ready.text


async def test_a_stop_signal_fails_readiness_and_still_reaches_the_server(tmp_path):
    app, heard = expert_app(tmp_path), []
    before = signal.signal(signal.SIGTERM, lambda *_: heard.append("stop"))
    try:
        async with app.router.lifespan_context(app), http_to(app) as http:
            assert (await http.get("/ready")).json() == {"ready": True, "faults": []}
            signal.raise_signal(signal.SIGTERM)
            assert (await http.get("/ready")).json() == {"ready": False, "faults": ["stopping"]}
    finally:
        signal.signal(signal.SIGTERM, before)
    assert heard == ["stop"]
