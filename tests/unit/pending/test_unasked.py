"""A write that asks nobody, and one that forgets to ask."""

import httpx
import pytest

from bulkheads import Call, Expert
from bulkheads.fleet.connection import Connection
from bulkheads.testing import run_expert, run_fleet
from tests.fleets import eventually, is_approval, pending, reply, statuses, task
from tests.stand_ins import office as stand_in
from tests.stand_ins.office_users import LOOK, ended
from tests.unit.orchestrator.talk import plan
from tests.unit.pending.conftest import open_office


def refund(dollars, **more):
    return task("office", "refund", dollars=dollars, **more)


async def test_it_is_written_at_once_and_audited_as_approved_by_nobody(office, chat):
    output = await chat.send(refund(10))
    assert (statuses(output), pending(output), reply(output)) == (["ok"], [], "Refunded $10.")
    assert [each["status"] for each in chat.streamed] == ["ok"]
    (record,) = await office.audit(chat)
    assert (record["effect"], record["approved_at"]) == ("Refund $10", None)


async def test_a_repeat_of_its_request_writes_nothing_and_a_twin_does(office, chat):
    for each in (chat, chat.chat()):
        output = await each.send(refund(10), refund("10"), idempotency_key="both")
        assert statuses(output) == ["ok", "ok"]
    assert await office.done(chat) == ["refunded 10"] * 2


async def test_beside_one_that_asks_only_that_one_is_asked(office, chat):
    output = await chat.send(refund(80), refund(10, id="small"), LOOK | {"after": ["small"]})
    assert [each["description"] for each in pending(output)] == ["Refund $80"]
    assert output["results"][2]["data"]["done"] == ["refunded 10"]
    assert statuses(await chat.decide("reject")) == ["rejected", "ok", "ok"]


async def test_a_lost_reply_is_a_ticket_that_is_settled_with_no_turn(office, chat, monkeypatch):
    send = Connection.send_task

    async def lose_reply(connection, given, token, **how):
        result = await send(connection, given, token, **how)
        return await unreachable() if is_approval(token) else result

    async def unreachable(*_):
        raise httpx.ReadError("lost")

    with monkeypatch.context() as patch:
        patch.setattr(Connection, "send_task", lose_reply)
        patch.setattr(Connection, "settle", unreachable)
        (result,) = (await chat.send(refund(10)))["results"]
        assert result["status"] == (await ended(chat, result["ticket"]))["status"] == "unknown"
        assert "could do it twice" in pending(await chat.chat().send(refund(10)))[0]["description"]

    async def is_settled():
        return (await ended(chat, result["ticket"]))["status"] == "ok"

    await eventually(is_settled)
    assert "This earlier change was made: Refund $10" in reply(await chat.news())
    assert await office.done(chat) == ["refunded 10"]


async def test_a_model_that_repeats_its_plan_to_correct_it_does_not_write_twice(model):
    async with open_office(model=model) as office:
        chat = office.somebody()
        await office.set(chat, frozen=1)
        model.script(plan(refund(10), task("office", "leave")), plan(refund(10), LOOK))
        assert statuses(await chat.say("A refund, and leave")) == ["ok", "refused", "ok"]
        assert await office.done(chat) == ["refunded 10"]


async def test_a_program_and_a_test_need_not_apply_it():
    async with run_fleet(stand_in.expert) as fleet, run_expert(stand_in.expert) as harness:
        for call in (harness.call, lambda *name, **given: fleet.call("office", *name, **given)):
            assert (await call("refund", dollars=49)).answer == "Refunded $49."
            assert (await call("refund", dollars=50)).status == "needs_approval"
            assert (await call("look")).data["done"] == ["refunded 49"]


async def test_it_is_asked_after_all_where_it_may_repeat_an_unknown_write():
    expert = Expert("bank", "Wires money.")

    @expert.write(scope="money", outside=True)
    async def wire(call: Call) -> None:
        """Wire a dollar."""
        await call.confirm("Wire $1", required=False)
        raise ConnectionError

    async with run_expert(expert) as bank:
        lost = await bank.call("wire")
        assert (lost.status, len(lost.proposals)) == ("unknown", 1)
        again = await bank.call("wire")
        assert (again.status, again.proposals[0].required) == ("needs_approval", True)


@pytest.mark.parametrize(("outside", "status"), [(False, "failed"), (True, "unknown")])
async def test_a_write_that_never_confirms_tells_its_author_what_to_do(outside, status, caplog):
    expert = Expert("desk", "Books rooms.", tables=stand_in.Base.metadata)
    expert.read(scope="rooms")(stand_in.look)

    @expert.write(scope="rooms", outside=outside)
    async def book(call: Call) -> None:
        """Book a room."""
        call.db.add(stand_in.Entry(owner=call.user, text="booked"))

    async with run_expert(expert) as desk:
        result = await desk.call("book")
        assert (result.status, (await desk.call("look")).data["done"]) == (status, [])
    for said in (result.answer, caplog.text):
        assert "book is a write, so it must `await call.confirm(...)`" in said
        assert "required=False" in said
