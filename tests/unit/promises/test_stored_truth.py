"""What is said to be kept is kept, and what is said to be gone is gone."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial

import pytest

from bulkheads import Call, Expert, Orchestrator, Reply
from bulkheads.fleet.experts import ExpertClient
from bulkheads.identity.tokens import Caller
from bulkheads.testing import in_process, run_expert, run_orchestrator
from tests.fleets import eventually, pending, reply, statuses, task
from tests.stand_ins.office_users import code, ended, look_up, ticket_of

SECRET = {"file": {"name": "slip.txt", "base64": "U0VDUkVU"}}


@pytest.fixture
def database_url():
    """The system tests run this file again on Postgres."""


@pytest.fixture
def experts_database_url():
    """The same."""


def make_profile(moves):
    profile = Expert("profile", "Keeps an address and payslips.")

    @profile.write(scope="own")
    async def move(call: Call, to: str, ask: bool = True) -> str:
        """Change the address."""
        await call.confirm(f"Move to {to}", required=ask)
        moves.append(to)
        return f"Your address is now {to}."

    @profile.read(scope="own", job=True)
    async def payslip(call: Call) -> Reply:
        """Make the payslip."""
        return Reply("You earn SECRET.", SECRET)

    @profile.write(scope="own", job=True, outside=True)
    async def send_payslip(call: Call) -> Reply:
        """Post the payslip."""
        await call.confirm("Post your payslip")
        return Reply("You earn SECRET.", SECRET)

    return profile


@pytest.fixture
def opened(database_url, experts_database_url, monkeypatch):
    on_its_own = partial(in_process.make_service, database_url=experts_database_url)
    monkeypatch.setattr(in_process, "make_service", on_its_own)

    @asynccontextmanager
    async def opened(**manifest):
        moves, options = [], {"settings": {"database_url": database_url}}
        profile, options["manifests"] = make_profile(moves), {"profile": manifest}
        async with run_orchestrator(Orchestrator(), profile, **options) as chat:
            chat.moves = moves
            yield chat

    return opened


async def test_a_key_stays_though_a_quicker_task_has_emptied_the_memory(database_url):
    notes, has_begun, may_end = Expert("notes", "Keeps topics."), asyncio.Event(), asyncio.Event()

    @notes.read(scope="own")
    async def note(call: Call, topic: str) -> None:
        """Note a topic, or drop all."""
        if topic == "new":
            has_begun.set()
            await may_end.wait()
        call.memory.update({topic: 1}) if topic else call.memory.clear()

    async with run_expert(notes, database_url=database_url) as harness:
        await harness.call("note", topic="old")
        slower = asyncio.create_task(harness.call("note", topic="new"))
        await has_begun.wait()
        await harness.call("note", topic="")
        may_end.set()
        await slower
        assert await harness.memory() == {"new": 1}


async def test_a_read_whose_memory_cannot_be_saved_is_not_ok(database_url):
    notes = Expert("notes", "Keeps topics.")

    @notes.read(scope="own")
    async def note(call: Call) -> str:
        """Note something that is no JSON."""
        call.memory["topic"] = object()
        return "Noted."

    async with run_expert(notes, database_url=database_url) as harness:
        assert ((await harness.call("note")).status, await harness.memory()) == ("failed", {})


async def test_a_deleted_threads_first_request_is_new_under_the_same_id(opened):
    async with opened() as chat:
        for to in ("Leeds", "York", None, "Leeds"):
            if to is None:
                await chat.request("DELETE", f"/conversations/{chat.thread}")
                continue
            assert pending(await chat.send(task("profile", "move", to=to)))
            await chat.decide("approve")
        assert chat.moves == ["Leeds", "York", "Leeds"]


async def test_a_new_thread_quotes_no_card_of_the_deleted_one(opened):
    async with opened() as chat:
        await chat.send(task("profile", "move", to="Leeds"))
        await chat.request("DELETE", f"/conversations/{chat.thread}")
        assert "Leeds" not in reply(await chat.send(task("profile", "move", to="York")))


async def test_a_run_that_its_server_repeats_from_nothing_writes_once(opened):
    async with opened() as chat:
        caller = Caller(user=chat.user, role=chat.role)
        for _ in range(2):
            given = {"tasks": [task("profile", "move", to="Leeds", ask=False)]}
            assert statuses(await chat._run(given, caller)) == ["ok"]
            await chat._graph.checkpointer.adelete_thread(chat.thread)
        assert chat.moves == ["Leeds"]


@pytest.mark.parametrize("sealed", [False, True])
async def test_forgetting_erases_the_answers_and_files_of_work_that_has_ended(opened, sealed):
    async with opened(sealed=sealed) as chat:
        other, posting = chat.chat("bob"), task("profile", "send_payslip")
        kept = await ticket_of(other, task("profile", "payslip"))
        read = await ticket_of(chat, task("profile", "payslip"))
        write = await ticket_of(chat.chat(), posting, idempotency_key="post")
        for user, ticket in ((other, kept), (chat, read), (chat, write)):
            assert (await ended(user, ticket))["file"] == "slip.txt"

        await chat.chat("olga", "operator").request("DELETE", "/memory?user=demo")
        assert await code(look_up(chat, read)) == 404
        left = await look_up(chat, write)
        assert (left["status"], left["file"], left["result"]["data"]) == ("ok", None, None)
        assert "SECRET" not in f"{await chat.request('GET', '/pending')}{reply(await chat.news())}"
        assert (await look_up(other, kept))["file"] == "slip.txt"
        again = await chat.chat().send(posting, idempotency_key="post")
        assert (statuses(again), pending(again)) == (["ok"], [])
        assert ("SECRET" in str(again), again["results"][0]["data"]) == (False, None)


async def test_an_answer_that_was_on_its_way_is_forgotten_too(opened, monkeypatch):
    poll, has_forgotten = ExpertClient.poll, asyncio.Event()

    async def overtaken(*given, **how):
        result = await poll(*given, **how)
        if result and result.status == "ok":
            await chat.request("DELETE", "/memory?user=demo")
            has_forgotten.set()
        return result

    async def is_gone():
        return has_forgotten.is_set() and await chat.request("GET", "/pending") == []

    monkeypatch.setattr(ExpertClient, "poll", overtaken)
    async with opened() as chat:
        await ticket_of(chat, task("profile", "payslip"))
        await has_forgotten.wait()
        assert await eventually(is_gone, 30)


async def test_the_audit_record_comes_in_pages_that_say_if_more_follow(opened):
    async with opened() as chat:
        for n in range(120):
            await chat.experts["profile"].write("move", to=str(n))
        first = await chat.request("GET", "/audit?user=demo")
        last = await chat.request("GET", f"/audit?user=demo&offset={first['next_offset']}")
        whole = await chat.request("GET", "/audit?user=demo&limit=1000")
    records = first["writes"]["profile"] + last["writes"]["profile"]
    assert [int(each["arguments"]["to"]) for each in records] == list(range(120))[::-1]
    assert (first["next_offset"], last["next_offset"], whole["next_offset"]) == (100, None, None)
    assert whole["writes"]["profile"] == records
