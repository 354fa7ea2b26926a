"""Stopping a run that came by `POST /ag-ui`, in this process."""

import asyncio
import uuid

import pytest

from bulkheads.orchestrator.conversation import log
from tests.fleets import eventually, task
from tests.stand_ins.ag_ui_client import AgUi, message
from tests.stand_ins.expenses import expenses, repay, stopped
from tests.stand_ins.office_users import ended
from tests.unit.orchestrator.listening import earn_trust, slowly
from tests.unit.orchestrator.talk import plan

HANG = task("office", "hang")
THEN_HANG = HANG | {"after": ["w"]}
EARLIER = "From your earlier request: OFFICE has repaid $60."


@pytest.fixture
async def office(model):
    async with expenses(model, {"office": {"trusted": True}}) as office:
        yield office


@pytest.fixture
def client(office):
    return AgUi.beside(office.fleet)


async def ledger_statuses(office):
    rows = await office.fleet.chat("olga", "operator").request("GET", "/ledger")
    return [row["status"] for row in rows]


async def test_closing_the_connection_stops_the_run_and_its_write_is_told_once(
    office, client, model
):
    await stopped(client.send(repay(12, id="w"), THEN_HANG), office.hanging)
    await client.at_rest()
    assert (await client.texts(), await ledger_statuses(office)) == ([], ["abandoned"])
    model.script("Hello.", "Bye.")
    told = [(await client.say(text)).text for text in ("Hi", "Thanks")]
    assert told == ["From your earlier request: OFFICE has repaid $12.\n\nHello.", "Bye."]
    assert office.of(office.fleet) == [12]


async def test_a_message_whose_client_leaves_at_once_is_kept_and_not_acted_on(
    office, client, model
):
    model.script(plan(repay(12)))
    await client.send_and_leave(messages=[message("Repay me")])
    await client.until_it_holds("Repay me")
    await client.at_rest()
    assert (await client.texts(), office.paid) == (["Repay me"], [])


@pytest.mark.parametrize("with_message", [False, True])
async def test_decisions_whose_client_leaves_at_once_are_all_carried_out_and_nothing_more(
    office, client, model, with_message
):
    pause = (await client.send(repay(60, id="w"), repay(70), repay(5, after=["w"]))).interrupt
    said = [message("And hurry")] * with_message
    await client.send_and_leave(resume=client.resume(pause.id, "approve", "approve"), messages=said)
    await eventually(lambda: len(office.paid) == 2, 20)
    if with_message:
        await client.until_it_holds("And hurry")
    await client.at_rest()
    model.script(lambda _: "Hello.")
    assert (await client.say("Hi")).text.count("has repaid") == 2
    assert office.of(office.fleet) == [60, 70]


async def test_a_stop_just_before_the_reply_leaves_the_write_for_the_next_one(office, client):
    pause = (await client.send(repay(60))).interrupt
    await client.send_and_leave(resume=client.resume(pause.id, "approve"))
    await eventually(lambda: office.paid, 20)
    await client.at_rest()
    assert (await client.news()).text == EARLIER


async def test_a_request_for_an_approver_is_not_lost_by_a_stop(office, client):
    pause = (await client.send(repay(5_000))).interrupt
    await client.send_and_leave(resume=client.resume(pause.id, "approve"))
    maria = office.fleet.chat("maria")
    [waiting] = await eventually(lambda: maria.request("GET", "/approvals"), 20)
    await maria.request("POST", f"/approvals/{waiting['ticket']}", json={"type": "approve"})
    await ended(office.fleet, waiting["ticket"])
    assert (await client.news()).text.count("has repaid $5000") == 1


@pytest.mark.parametrize("status", ["resolved", "cancelled"])
async def test_naming_the_old_card_beside_the_next_message_does_not_undo_a_stop(
    office, client, model, status
):
    pause = (await client.send(repay(60, id="w"), THEN_HANG)).interrupt
    await stopped(client.decide(pause.id, "approve"), office.hanging)
    model.script("Hello.")
    resume = [client.resume(pause.id, "approve")[0] | {"status": status}]
    async with asyncio.timeout(20):
        stream = await client.run(resume=resume, messages=[message("Hi")])
    assert stream.text == f"{EARLIER}\n\nHello."


async def test_the_route_stops_a_reply_half_way_and_ends_its_stream_in_order(office, client, model):
    await earn_trust(office.fleet, model)
    is_over = False

    def endless():
        while not is_over:
            yield from slowly("more ")

    model.script(model.writing(endless()))
    client.on_event = lambda event: event.type == "TEXT_MESSAGE_CONTENT" and began.set()
    began, saying = asyncio.Event(), asyncio.create_task(client.say("Go on"))
    try:
        await began.wait()
        assert (await client.stop()).json() == {"was_running": True}
        stream = await asyncio.wait_for(saying, 20)
    finally:
        is_over = True
    assert (stream.events[-1].outcome.type, await client.texts()) == ("cancelled", ["Go on"])


async def test_a_stop_at_another_replica_reaches_the_run_and_no_later_one(
    office, client, model, monkeypatch
):
    monkeypatch.setattr(log, "_RENEW_SECONDS", 0.02)
    sending = asyncio.create_task(client.send(HANG, on_disconnect="continue"))
    await office.hanging.wait()
    await office.fleet._service.parts.conversations.ask_to_stop(office.fleet.user, client.thread)
    assert (await asyncio.wait_for(sending, 20)).events[-1].outcome.type == "cancelled"
    model.script(model.writing(slowly("Still ", "here.")))
    assert (await client.say("Hi")).text == "Still here."


async def test_a_stop_by_a_stranger_or_with_nothing_at_work_changes_nothing(office, client):
    pause = (await client.send(repay(60, id="w"), THEN_HANG)).interrupt
    assert (await client.stop()).json() == {"was_running": False}
    deciding = asyncio.create_task(client.decide(pause.id, "approve"))
    await office.hanging.wait()
    stranger = AgUi.beside(office.fleet.chat(uuid.uuid4().hex))
    stranger.thread = client.thread
    assert (await stranger.stop()).status_code == 404
    await stranger.news()
    assert (await stranger.stop()).json() == {"was_running": False}
    assert (await client.stop()).json() == {"was_running": True}
    await deciding
