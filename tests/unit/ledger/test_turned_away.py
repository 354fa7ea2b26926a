"""Requests that never become turns are counted, and a flood of them is no flood of writes."""

import asyncio
import time
import uuid

import pytest
from sqlalchemy import Engine, event

from bulkheads import Orchestrator
from bulkheads.orchestrator.conversation import log
from bulkheads.testing import run_orchestrator
from tests.both_ways import BOTH_WAYS
from tests.fleets import eventually, task
from tests.stand_ins.ag_ui_client import in_process, message
from tests.unit.ledger.test_causes import SECRET, post

TOO_MANY = {"messages": [message(SECRET)] * 3}
SETTINGS = {"max_messages": 2, "max_body_bytes": 2_000}


@pytest.fixture
def database_url():
    """The system tests run a part of this file again on Postgres."""


async def turned_away(fleet, **search):
    operator = fleet.chat("olga", "operator")
    found = await operator.request("GET", "/ledger/turned-away", params=search)
    assert SECRET not in str(found)
    return {(each["user"], each["code"], each["limit"]): each["requests"] for each in found}


@pytest.mark.parametrize("path", ["/ag-ui", "/threads/t/runs/wait"])
async def test_each_is_counted_under_its_user_with_its_code_and_limit(path):
    async with run_orchestrator(Orchestrator(), settings=SETTINGS) as fleet:
        http = in_process(fleet)
        replies = await asyncio.gather(
            http.post(path, json=TOO_MANY),
            http.post(path, json=TOO_MANY),
            http.post(path, json={"text": SECRET * 200}),
            http.post(path, content="{" + SECRET),
            http.post(path, json={"text": SECRET}, headers={"Authorization": "Bearer wrong"}),
            http.post("/feedback/wrong", json=TOO_MANY),  # it asks for no run
        )
        assert all(reply.is_error for reply in replies)
        # With no server around the app, it has no route for a LangGraph run.
        unsigned = "not_signed_in" if path == "/ag-ui" else "thread_not_found"
        assert await turned_away(fleet) == {
            ("demo", "too_many_messages", "BULKHEADS_MAX_MESSAGES"): 2,
            ("demo", "bad_request", None): 1,
            (None, "body_too_large", "BULKHEADS_MAX_BODY_BYTES"): 1,
            (None, unsigned, None): 1,
        }


async def test_the_limits_on_load_are_told_apart():
    settings = {"max_runs_per_user": 3, "max_runs": 2, "requests_per_minute": 1}
    async with run_orchestrator(Orchestrator(), settings=settings) as fleet:
        for runs in (4, 3, 2, 2):  # the minute may turn once
            await in_process(fleet).post("/runs/batch", json=[{}] * runs)
        assert {key[1:] for key in await turned_away(fleet)} >= {
            ("too_many_runs_for_user", "BULKHEADS_MAX_RUNS_PER_USER"),
            ("too_many_runs", "BULKHEADS_MAX_RUNS"),
            ("too_many_requests", "BULKHEADS_REQUESTS_PER_MINUTE"),
        }


async def test_they_are_found_by_user_and_time_and_by_nothing_that_only_a_turn_has():
    async with run_orchestrator(Orchestrator(), settings=SETTINGS) as fleet:
        began = time.time()
        await in_process(fleet).post("/ag-ui", json=TOO_MANY)
        for search in ({"user": "demo"}, {"name": "EM"}, {"since": began}, {"status": "refused"}):
            assert await turned_away(fleet, **search), search
        for search in (
            *({"user": "dem"}, {"since": time.time() + 60}, {"until": began - 60}),
            *({"status": "ok"}, {"expert": "post"}, {"id": "a"}),
        ):
            assert not await turned_away(fleet, **search), search


async def test_a_flood_by_many_users_is_counted_whole_in_a_few_writes():
    writes = []

    def note(connection, cursor, statement, *_):
        if statement.startswith("INSERT INTO turned_away"):
            writes.append(statement)

    async with run_orchestrator(Orchestrator(), role="operator") as fleet:
        event.listen(Engine, "before_cursor_execute", note)
        try:
            for number in range(150):
                await in_process(fleet.chat(f"user{number}")).post("/ag-ui", json={})
            await eventually(lambda: writes)  # though no operator has asked
            found = await turned_away(fleet, limit=1000)
        finally:
            event.remove(Engine, "before_cursor_execute", note)
        assert (await fleet.request("GET", "/fleet/orchestrator"))["turned_away"] == 150
        assert await fleet.request("GET", "/ledger") == []
    assert sum(found.values()) == 150
    assert len(writes) < 30
    assert max(statement.count("), (") for statement in writes) <= 101


async def test_replicas_add_their_counts_up(database_url, tmp_path):
    shared = SETTINGS | {"database_url": database_url or f"sqlite:///{tmp_path}/shared.sqlite"}
    async with run_orchestrator(Orchestrator(), settings=shared) as one:
        async with run_orchestrator(Orchestrator(), settings=shared) as other:
            for replica in (one, other, other):
                await in_process(replica).post("/ag-ui", json={})
        assert await turned_away(one) == {("demo", "bad_request", None): 3}


@BOTH_WAYS
async def test_a_wrong_decision_and_a_busy_conversation_are_counted(monkeypatch):
    settings = {"request_deadline_seconds": 60}
    async with run_orchestrator(Orchestrator(), post(), settings=settings) as chat:
        await chat.send(task("post", "send"))
        await chat.decide("approve", "approve")

        parts = chat._service.parts
        await parts.conversations.lease(chat.user, chat.thread, uuid.uuid4().hex, 600)
        monkeypatch.setattr(log, "_LEASE_SECONDS", -60)  # so that no run waits for it
        with pytest.raises(Exception, match="still at work"):
            await chat.say(SECRET)
        assert await turned_away(chat) == {
            ("demo", "bad_decision", None): 1,
            ("demo", "conversation_busy", None): 1,
        }
