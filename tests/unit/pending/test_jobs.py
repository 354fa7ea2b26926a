"""Jobs, from their users' side. Real kills are in tests/system/pending."""

import asyncio
import threading
import time

import httpx
import pytest
from sqlalchemy import select, update

from bulkheads import BulkheadsError, Call, Expert, Handoff, Task, Usage
from bulkheads.expert import jobs
from bulkheads.expert.job_runs import run_job
from bulkheads.expert.sweeping import sweep
from bulkheads.fleet.connection import Connection
from bulkheads.orchestrator.writes import poller
from bulkheads.orchestrator.writes.table import Work
from bulkheads.storage.tables import JobRecord
from bulkheads.testing import run_expert, run_fleet
from tests.envelopes import send_with
from tests.fleets import eventually, reply, statuses, task
from tests.stand_ins import office as stand_in
from tests.stand_ins.office_users import (
    LOOK,
    MOVE,
    REPORT,
    cancel,
    code,
    ended,
    half_way,
    look_up,
    ticket_of,
)
from tests.unit.pending.conftest import open_office


async def change(database, table, chat, **values):
    async with database.write() as db:
        await db.execute(update(table).filter_by(user_id=chat.user).values(values))


async def crash(office, chat):
    """End a job's run without a word, and let the silence after it pass."""
    await eventually(lambda: stand_in.working[chat.user])
    for work in office.service.jobs.values():
        work.cancel()
    await eventually(lambda: not office.service.jobs)
    await change(office.service.database, JobRecord, chat, beat_at=0)


async def test_a_job_is_followed_without_waiting_for_the_pollers_tick(monkeypatch):
    monkeypatch.setattr(poller, "_TICK_SECONDS", 3600)
    async with open_office() as office:
        ticket = await ticket_of(chat := office.somebody(), REPORT)
        await half_way(chat, ticket)
        await office.set(chat, finish=1)
        assert (await ended(chat, ticket))["status"] == "ok"


async def test_it_is_pending_at_once_shows_progress_and_is_told_once(office, chat):
    ticket = await ticket_of(chat, REPORT)
    await half_way(chat, ticket)
    assert reply(await chat.send(LOOK)) == "Looked."
    await office.set(chat, finish=1)
    found = await ended(chat, ticket)
    assert (found["status"], found["result"]["data"]["total"]) == ("ok", 42)
    assert (found["result"]["ticket"], found["has_news"]) == (ticket, True)
    (listed,) = await chat.request("GET", "/pending", params={"data": False})
    assert listed["result"]["data"] is None

    told = [reply(await each.send(LOOK)) for each in (chat.chat(), chat, chat)]
    assert [each.count("The report of 2030 is 42.") for each in told] == [0, 1, 0]
    assert await office.done(chat) == ["began report"]


async def test_a_repeat_of_its_request_gets_the_same_job(office, chat):
    tickets = {await ticket_of(chat.chat(), REPORT, idempotency_key="once") for _ in range(2)}
    await office.set(chat, finish=1)
    await ended(chat, *tickets)
    assert statuses(await chat.send(REPORT, idempotency_key="once")) == ["ok"]
    assert await office.done(chat) == ["began report"]


async def test_a_repeat_of_a_write_that_runs_gets_its_ticket_and_no_warning(office, chat):
    ticket = await ticket_of(chat, MOVE, idempotency_key="once")
    await half_way(chat, ticket)
    assert await ticket_of(chat.chat(), MOVE, idempotency_key="once") == ticket
    office.service.outside_writes.clear()  # as on another replica
    assert "twice" not in str(await chat.chat().send(MOVE))
    assert chat.user not in str(await office.somebody("operator").request("GET", "/unknown-writes"))
    await office.set(chat, finish=1)
    assert (await ended(chat, ticket))["status"] == "ok"
    assert await office.done(chat) == ["began move"]


async def test_a_write_whose_reply_was_lost_is_found_running(office, chat, monkeypatch):
    send = Connection.send_task

    async def lose_reply(*given, **how):
        if (result := await send(*given, **how)).status == "pending":
            await eventually(lambda: stand_in.working[chat.user])
            raise httpx.ReadError("lost")
        return result

    monkeypatch.setattr(Connection, "send_task", lose_reply)
    ticket = await ticket_of(chat, MOVE)
    await office.set(chat, finish=1)
    assert (await ended(chat, ticket))["status"] == "ok"


async def test_it_is_followed_while_every_slot_for_quick_tasks_is_taken():
    async with open_office({"limits": {"max_in_flight": 1, "max_queued": 0}}) as office:
        ticket = await ticket_of(chat := office.somebody(), REPORT | {"arguments": {"year": 7}})
        slots, forever = office.parts.experts.link("office").slots, time.monotonic() + 10**6
        async with slots.hold(None, typed=True, deadline=forever):
            await office.set(chat, finish=1)
            assert (await ended(chat, ticket))["effect"] == "Yearly report (Year: 7)"


async def test_a_job_that_never_ran_times_out_and_a_run_that_was_replaced_counts_no_more():
    async with run_expert(stand_in.expert) as office:
        service, caller, runs = office._service, office._caller(), []
        ticket = (await office._execute(Task(**REPORT), None)).ticket
        for _ in range(2):
            await change(office.database, JobRecord, office, beat_at=0)
            await jobs.poll(service, caller, ticket)
            runs.append(await jobs.claim(service, caller, ticket))
        assert [await jobs.beat(service, each, "", Usage()) for each in runs] == [False, True]
        await change(office.database, JobRecord, office, beat_at=0, ends_at=time.time() - 60)
        await sweep(office.database, 0)  # as the service does at its start, in the background
        assert (await jobs.poll(service, caller, ticket)).result.status == "timeout"


async def test_forgetting_a_user_erases_a_jobs_result_and_leaves_one_that_runs(office, chat):
    ticket, forget = await ticket_of(chat, REPORT), {"params": {"user": chat.user}}
    await chat.request("DELETE", "/memory", **forget)
    await office.set(chat, finish=1)
    assert (await ended(chat, ticket))["status"] == "ok"
    await chat.request("DELETE", "/memory", **forget)
    async with office.service.database.read() as db:
        assert await db.scalar(select(JobRecord).filter_by(user_id=chat.user)) is None


async def test_wrong_arguments_are_refused_at_once(chat):
    assert statuses(await chat.send(REPORT | {"arguments": {"year": "last"}})) == ["refused"]
    assert await chat.request("GET", "/pending") == []


@pytest.mark.parametrize(("asked", "status"), [(REPORT, "rejected"), (MOVE, "unknown")])
async def test_cancelling_stops_the_work(office, chat, asked, status):
    ticket = await ticket_of(chat, asked)
    await half_way(chat, ticket)
    assert await code(cancel(office.somebody("staff"), ticket)) == 404
    assert (await cancel(chat, ticket))["status"] == status
    await eventually(lambda: not stand_in.working[chat.user])
    assert await code(cancel(chat, ticket)) == 409


async def test_another_replica_stops_at_its_next_heartbeat(office, chat):
    ticket = await ticket_of(chat, REPORT)
    await half_way(chat, ticket)
    office.service.jobs.clear()
    await cancel(chat, ticket)
    await eventually(lambda: not stand_in.working[chat.user], 20)


async def test_a_cancellation_waits_for_an_expert_that_is_away(chat, monkeypatch):
    async def away(*_, **__):
        raise httpx.ReadError("away")

    ticket = await ticket_of(chat, REPORT)
    with monkeypatch.context() as patch:
        patch.setattr(Connection, "poll", away)
        assert (await cancel(chat, ticket))["progress"] == "It is being stopped."
    assert (await ended(chat, ticket))["status"] == "rejected"


async def test_a_read_is_run_again_after_a_crash_but_not_for_ever(office, chat):
    ticket = await ticket_of(chat, REPORT)
    for _ in range(3):
        await crash(office, chat)
    assert "stopped 3 times" in (await ended(chat, ticket))["result"]["answer"]
    assert await office.done(chat) == ["began report"] * 3


async def test_an_outside_write_is_unknown_after_a_crash_until_an_operator_closes_it(office, chat):
    ticket, operator = await ticket_of(chat, MOVE), office.somebody("operator")
    await crash(office, chat)
    assert (await ended(chat, ticket))["status"] == "unknown"
    assert "cannot tell whether" in reply(await chat.news())
    listed = (await operator.request("GET", "/unknown-writes"))["writes"]
    (key,) = [each["key"] for each in listed if each["user"] == chat.user]
    await operator.request("POST", f"/unknown-writes/office/{key}", json={"made": True})
    assert (await look_up(chat, ticket))["status"] == "ok"
    assert await office.done(chat) == ["began move"]


@pytest.mark.parametrize(("asked", "status"), [(REPORT, "timeout"), (MOVE, "unknown")])
async def test_it_ends_though_its_expert_is_never_heard_again(
    office, chat, asked, status, monkeypatch
):
    async def away(*_, **__):
        raise httpx.ReadError("away")

    ticket = await ticket_of(chat, asked)
    await half_way(chat, ticket)
    with monkeypatch.context() as patch:
        patch.setattr(Connection, "poll", away)
        patch.setattr(Connection, "settle", away)
        await change(office.parts.database, Work, chat, expires_at=0)
        assert (await ended(chat, ticket))["status"] == status
    await office.set(chat, finish=1)
    await eventually(lambda: not office.service.jobs)


async def test_it_has_a_time_limit_of_its_own():
    async with open_office({"limits": {"job_seconds": 0.5}}) as office:
        chat = office.somebody()
        assert (await ended(chat, await ticket_of(chat, REPORT)))["status"] == "timeout"
        await eventually(lambda: not stand_in.working[chat.user])


async def test_it_outlasts_the_deadlines_of_its_task_and_its_request():
    limits, settings = {"deadline_seconds": 2}, {"request_deadline_seconds": 2}
    async with open_office({"limits": limits}, settings=settings) as office:
        ticket = await ticket_of(chat := office.somebody(), REPORT)
        await asyncio.sleep(2.2)
        await office.set(chat, finish=1)
        assert (await ended(chat, ticket))["status"] == "ok"


async def test_jobs_have_a_cap_and_shares_of_their_own_and_take_no_slot():
    async with open_office({"limits": {"max_jobs": 2, "max_in_flight": 1}}) as office:
        ann, bo, cy = (office.somebody() for _ in range(3))
        first, second = await ticket_of(ann, REPORT), await ticket_of(ann, MOVE)
        assert "2 unfinished jobs" in reply(await ann.send(REPORT))
        await half_way(bo, await ticket_of(bo, REPORT))
        last = await ticket_of(cy, REPORT)

        async def both_wait():
            found = await look_up(ann, second), await look_up(cy, last)
            return all("waits for other jobs" in each["progress"] for each in found)

        await eventually(both_wait, 20)
        assert [stand_in.working[each.user] for each in (ann, bo, cy)] == [1, 1, 0]
        assert statuses(await cy.send(LOOK)) == ["ok"]
        assert (await cancel(ann, second))["status"] == "rejected"  # before it began
        await cancel(ann, first)
        await half_way(cy, last)
        assert await office.done(ann) == ["began report"]


async def test_its_result_is_capped_by_both_sides(office, chat, monkeypatch):
    monkeypatch.setattr(office.service.manifest.limits, "answer_chars", 10**6)
    await office.set(chat, finish=1)
    ticket = await ticket_of(chat, REPORT | {"arguments": {"chars": 300_000}})
    result = (await ended(chat, ticket))["result"]
    assert (len(result["answer"]), result["data"]["cut"]) == (8_000, True)


async def test_a_task_after_it_is_skipped_and_says_why(office, chat):
    await office.set(chat, finish=1)
    output = await chat.send(REPORT | {"id": "a"}, LOOK | {"after": ["a"]})
    assert statuses(output) == ["pending", "skipped"]
    assert "'a', which is still pending" in reply(output)


async def test_a_question_at_its_end_is_put_to_the_user_whose_reply_goes_back(office, chat):
    await office.set(chat, finish=1)
    await ended(chat, await ticket_of(chat, REPORT | {"arguments": {"year": -1}}))
    asked = await chat.news()
    assert (reply(asked), asked["active_expert"]) == ("Which year do you mean?", "office")
    assert (await chat.news())["active_expert"] == "office"


async def test_a_program_waits_for_a_ticket_and_only_for_its_own_users():
    async with run_fleet(stand_in.expert) as fleet:
        ann, heard = fleet.acting_for("ann"), []
        ticket = (await ann.call("office", "yearly_report")).ticket
        assert (await ann.wait(ticket, seconds=0)).status == "pending"
        assert (await fleet.acting_for("bo").cancel(ticket)).status == "failed"
        assert (await fleet.wait("nonsense")).status == "refused"
        waiting = asyncio.create_task(ann.wait(ticket, on_progress=heard.append))
        await eventually(lambda: heard)
        await ann.call("office", "note", text="finish=1")
        assert ((await waiting).data["total"], heard) == (42, ["Half way"])


async def test_a_test_of_the_expert_alone_gets_the_outcome():
    async with run_expert(stand_in.expert) as office:
        await office.call("note", text="finish=1")
        assert (await office.call("yearly_report")).data["total"] == 42
        assert (await office.write("move")).answer == "The archive has moved."


async def test_no_job_starts_for_a_shadow_or_a_run_that_was_not_called():
    async with run_expert(stand_in.expert) as office:
        service, caller = office._service, office._caller()
        assert (await send_with(office, Task(**REPORT), shadow=True)).status == "skipped"

        await office.call("note", text="finish=1")
        ticket = (await office._execute(Task(**REPORT), None)).ticket
        await run_job(service, caller, ticket)
        polls = await asyncio.gather(*(jobs.poll(service, caller, ticket) for _ in range(2)))
        assert sorted(each.start for each in polls) == [False, True]
        await run_job(service, caller.model_copy(update={"user": "bo"}), ticket)
        assert (await office.call("look")).data["done"] == []


async def test_a_plain_function_stops_at_its_next_progress():
    expert, began, stopped = Expert("mill", "Grinds."), threading.Event(), threading.Event()

    @expert.read(scope="mill", job=True)
    def grind(call: Call) -> None:
        """Grind for long."""
        try:
            for _ in range(3_000):
                began.set()
                call.progress("Grinding\0\n\ud800")
                time.sleep(0.01)
        finally:
            stopped.set()

    async with run_fleet(expert) as fleet:
        ticket = (await fleet.call("mill", "grind")).ticket

        async def progress():
            return (await fleet.wait(ticket, seconds=0)).answer

        assert await eventually(progress) == "Grinding"
        assert (await fleet.cancel(ticket)).status == "rejected"
        await eventually(stopped.is_set, 10)


async def test_an_authors_mistakes_are_named():
    expert = Expert("mill", "Grinds.")

    @expert.read(scope="mill", job=True)
    async def refer(call: Call) -> None:
        """Hand over."""
        await call.progress("It may be awaited")
        raise Handoff("office", "Do it")

    with pytest.raises(BulkheadsError, match="outside=True"):
        expert.write(scope="mill", job=True)(stand_in.move)
    async with run_expert(expert) as mill:
        assert "A job cannot hand over" in (await mill.call("refer")).answer


async def test_a_deadline_above_the_requests_is_a_warning_and_blames_no_expert(caplog):
    slow = Expert("slow", "Takes its time.")

    @slow.read(scope="slow")
    async def linger(call: Call) -> None:
        """Never answer."""
        await asyncio.Event().wait()

    async with open_office(others=[slow], settings={"request_deadline_seconds": 1}) as office:
        assert "slow has deadline_seconds = 30, but a request ends after 1 s." in caplog.text
        output = await office.somebody().send(task("slow", "linger"))
    assert (statuses(output), "a request may take 1 s" in reply(output)) == (["timeout"], True)
