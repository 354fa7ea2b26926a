"""A request that waits for its approver: who sees it, and who may decide or withdraw it."""

import asyncio

import pytest

from bulkheads import Call, Expert, Orchestrator
from bulkheads.identity.tokens import Caller
from bulkheads.testing import run_orchestrator
from tests.both_ways import BOTH_WAYS
from tests.fleets import pending, reply, statuses
from tests.stand_ins.office_users import (
    LEAVE,
    LOOK,
    PAY,
    cancel,
    code,
    decide,
    ended,
    inbox,
    look_up,
    ticket_of,
)
from tests.unit.pending.conftest import open_office

pytestmark = BOTH_WAYS


async def test_it_is_confirmed_waits_for_its_approver_and_then_runs_once(office, chat, maria):
    (action,) = pending(await chat.send(LEAVE))
    assert (action["description"], action["approver"]) == ("Take 1 days of leave", "maria")
    assert await chat.request("GET", "/pending") == []
    confirmed = await chat.decide("approve")
    assert "waits for approval by maria" in reply(confirmed)
    ticket = confirmed["results"][0]["ticket"]
    (own,) = await chat.request("GET", "/pending")
    assert (own["ticket"], own["status"], own["result"]) == (ticket, "pending", None)
    assert await office.done(chat) == []

    assert (await decide(maria, ticket))["status"] == "ok"
    assert await code(decide(maria, ticket)) == 409
    assert await office.done(chat) == ["leave 1"]
    assert (await look_up(chat, ticket))["result"]["answer"] == "You have 1 days of leave."
    (record,) = await office.audit(chat)
    assert (record["user_id"], record["approved_by"]) == (chat.user, "maria")
    assert await inbox(maria, ticket) is None


async def test_the_approver_sees_who_asks_and_the_effect_and_nothing_else(office, chat, maria):
    said = [{"role": "user", "content": "My uncle is ill"}]
    ticket = await ticket_of(chat, LEAVE, messages=said)
    listed, decided = await inbox(maria, ticket), await decide(maria, ticket)
    assert (listed["requester"], listed["effect"]) == (chat.user, "Take 1 days of leave")
    for secret in ("uncle", chat.thread, "You have 1 days"):
        assert secret not in f"{listed}{decided}"
    assert await code(look_up(maria, ticket)) == 404


async def test_a_rejection_and_its_message_reach_the_requester(office, chat, maria):
    ticket = await ticket_of(chat, LEAVE)
    assert await code(decide(maria, ticket, "reject", message="a\0b")) == 422
    assert (await decide(maria, ticket, "reject", message="Not in May"))["status"] == "rejected"
    assert "maria rejected it, and wrote: “Not in May”" in reply(await chat.news())
    assert (await code(decide(maria, ticket)), await office.done(chat)) == (409, [])


async def test_nobody_else_can_see_or_decide_it(office, chat):
    requester = office.somebody("finance")
    office.service.manifest.roles["finance"] = ["office"]
    office.parts.experts.manifests["office"].roles["finance"] = ["office"]
    ticket = await ticket_of(requester, PAY)
    assert (await inbox(requester, ticket), await code(decide(requester, ticket))) == (None, 403)
    for other in (chat, office.somebody("operator"), office.chat("finance")):
        assert await inbox(other, ticket) is None
        tries = decide(other, ticket), decide(other, ticket, "reject"), look_up(other, ticket)
        assert [await code(each) for each in tries] == [404] * 3
        assert other.role == "operator" or await code(cancel(other, ticket)) == 404
        assert ticket not in str(await other.request("GET", "/pending"))
    assert (await look_up(requester, ticket))["status"] == "pending"


async def test_confirming_again_is_no_approval(office, chat):
    ticket = await ticket_of(chat, LEAVE, idempotency_key="leave")
    again = await chat.chat().send(LEAVE, idempotency_key="leave")
    assert "where you first asked" in reply(again)
    assert (statuses(again), again["results"][0]["ticket"]) == (["pending"], ticket)
    assert await office.done(chat) == []


async def test_two_holders_of_the_role_approve_at_once(office, chat):
    ticket = await ticket_of(chat, PAY)
    both = (code(decide(office.somebody("finance"), ticket)) for _ in range(2))
    assert sorted(await asyncio.gather(*both)) == [200, 409]
    assert await office.done(chat) == ["paid 100"]


@pytest.mark.parametrize("first", [0, 1])
async def test_of_an_approval_and_a_withdrawal_only_one_counts(office, chat, finance, first):
    ticket = await ticket_of(chat, PAY)
    runner = office.parts.runner
    row = await runner.writes.ticket(ticket)  # both have read it while it waited
    acts = [
        lambda: runner.approve(row, Caller(user=finance.user, role="finance"), None),
        lambda: runner.cancel(row),
    ]
    assert [await acts[first](), await acts[1 - first]()] == [True, False]
    found = (await look_up(chat, ticket))["status"], await office.done(chat)
    assert found == [("ok", ["paid 100"]), ("rejected", [])][first]


async def test_the_requester_withdraws_it_but_not_once_it_is_done(office, chat, maria):
    withdrawn, granted = await ticket_of(chat, LEAVE), await ticket_of(chat, LEAVE)
    assert (await cancel(chat, withdrawn))["status"] == "rejected"
    assert (await inbox(maria, withdrawn), await code(decide(maria, withdrawn))) == (None, 409)
    await decide(maria, granted)
    assert (await code(cancel(chat, granted)), await office.done(chat)) == (409, ["leave 1"])


async def test_an_edit_goes_to_the_approver_as_edited(office, chat, maria):
    await chat.send(LEAVE)
    edited = await chat.decide({"type": "edit", "edited_action": {"args": {"days": 4}}})
    await decide(maria, edited["results"][0]["ticket"])
    assert await office.done(chat) == ["leave 4"]


async def test_it_expires():
    async with open_office(settings={"approver_days": 1e-9}) as office:
        chat = office.somebody()
        await chat.send(LEAVE)
        ticket = (await chat.decide("approve"))["results"][0]["ticket"]
        assert await code(decide(office.chat("maria"), ticket)) == 409
        assert (await ended(chat, ticket))["status"] == "rejected"
        assert "did not decide it in time" in reply(await chat.news())


async def test_it_cannot_be_approved_between_its_expiry_and_its_closing(office, chat, maria):
    ticket, tickets = await ticket_of(chat, LEAVE), office.parts.writes
    await tickets.move(await tickets.ticket(ticket), {"expires_at": 0})
    assert (await inbox(maria, ticket), await code(decide(maria, ticket))) == (None, 409)


async def test_a_repeat_of_a_rejected_request_keeps_its_one_outcome(chat, maria):
    ticket = await ticket_of(chat, LEAVE, idempotency_key="leave")
    await decide(maria, ticket, "reject")
    assert statuses(await chat.chat().send(LEAVE, idempotency_key="leave")) == ["rejected"]
    assert (await look_up(chat, ticket))["status"] == "rejected"


async def test_a_task_after_it_is_skipped_and_says_why(chat):
    await chat.send(LEAVE | {"id": "a"}, LOOK | {"after": ["a"]})
    output = await chat.decide("approve")
    assert statuses(output) == ["pending", "skipped"]
    assert "'a', which is still pending" in reply(output)


@pytest.mark.parametrize(
    ("decision", "told"), [("approve", "approved it"), ("reject", "rejected it")]
)
async def test_what_follows_an_effect_of_several_lines_stands_apart(decision, told):
    expert = Expert("trips", "Books trips.")

    @expert.write(scope="use")
    async def book(call: Call) -> str:
        """Book a trip."""
        await call.confirm("Book a trip\n- To: Oslo", approver="maria")
        return "Booked."

    async with run_orchestrator(Orchestrator(), expert) as chat:
        await chat.send({"expert": "trips", "operation": "book"})
        waiting = await chat.decide("approve")
        await decide(chat.chat("maria"), waiting["results"][0]["ticket"], decision)
        news = await chat.news()
    assert reply(waiting).endswith("- To: Oslo.\n\nI will tell you here how it ends.")
    assert f"\n\nmaria {told}." in reply(news)
