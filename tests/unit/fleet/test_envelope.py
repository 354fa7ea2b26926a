"""What the client sends beside a task."""

import json
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from langgraph_sdk.client import LangGraphClient

from bulkheads import Task
from bulkheads.contract.envelope import unpack
from bulkheads.fleet.connection import Connection
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.transport import Principal
from bulkheads.settings import Settings
from bulkheads.version import VERSION

LOOK = Task(expert="bank", operation="look")


async def received(home, who):
    """The task and the envelope that an expert reads from its request."""
    bodies = []

    def answer(request):
        if request.url.path == "/health":
            return httpx.Response(200, json={"revision": "1", "version": VERSION})
        bodies.append(json.loads(request.content))
        return httpx.Response(200, json={"result": {"expert": "bank", "status": "ok"}})

    def connect(url, _):
        http = httpx.AsyncClient(transport=httpx.MockTransport(answer), base_url=url)
        return Connection(LangGraphClient(http))

    manifest = {"url": "http://127.0.0.1:1", "limits": {"deadline_seconds": 600}}
    settings = Settings.only(home=home, manifests=json.dumps({"bank": manifest}))
    async with aclosing(ExpertClient("orchestrator", settings, connect)) as experts:
        await experts.send(LOOK, who)
    return unpack(bodies[0]["task"])


@pytest.mark.parametrize("shadow", [False, True])
async def test_an_expert_is_sent_the_terms_of_its_caller_but_streams_no_copy(tmp_path, shadow):
    terms = {"trace_id": "a" * 32, "max_model_calls": 0}
    terms["deadline"] = datetime.now(UTC) + timedelta(seconds=300)
    who = Principal("ann", "customer", on_text=print, shadow=shadow, **terms)
    task, envelope = await received(tmp_path, who)
    assert task == LOOK.model_copy(update={"deadline": terms["deadline"]})
    assert envelope.model_dump(include=set(terms)) == terms
    assert envelope.stream is not shadow


async def test_the_manifests_deadline_holds_where_the_callers_is_later(tmp_path):
    who = Principal("ann", "customer", deadline=datetime.now(UTC) + timedelta(days=1))
    _, envelope = await received(tmp_path, who)
    assert envelope.deadline <= datetime.now(UTC) + timedelta(seconds=600)
