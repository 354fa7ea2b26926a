"""A write that somebody else must approve."""

import asyncio
import time
from contextlib import suppress
from unittest import mock

import httpx
import pytest
from langgraph.checkpoint.memory import InMemorySaver

from bulkheads import Call, Expert
from bulkheads.fleet.connection import Connection
from bulkheads.identity.tokens import Approval, Caller
from bulkheads.orchestrator.pending import routes
from bulkheads.orchestrator.tables import Work
from bulkheads.testing import run_expert, run_fleet
from tests.fleets import eventually, pending, reply, statuses, task
from tests.stand_ins import office as stand_in
from tests.stand_ins.office_users import (
    LEAVE,
    LOOK,
    MOVE,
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


@pytest.fixture
def maria(office):
    return office.chat("maria")


@pytest.fixture
def finance(office):
    return office.somebody("finance")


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


async def test_its_outcome_is_told_once_and_only_in_its_own_conversation(chat, maria):
    await decide(maria, await ticket_of(chat, LEAVE), message="Enjoy!")
    elsewhere, first, second = [reply(await each.send(LOOK)) for each in (chat.chat(), chat, chat)]
    assert (elsewhere, second) == ("Looked.", "Looked.")
    assert "maria approved it, and wrote: “Enjoy!”\n\nYou have 1 days of leave." in first


async def test_of_two_turns_at_once_only_one_tells_it(office, chat, maria):
    await decide(maria, await ticket_of(chat, LEAVE))
    twin = chat.chat()
    twin.thread, twin._graph = chat.thread, chat._graph.copy({"checkpointer": InMemorySaver()})
    told = await asyncio.gather(chat.send(LOOK), twin.send(LOOK))
    assert sum("maria approved" in reply(each) for each in told) == 1


async def test_a_run_for_news_tells_it_and_leaves_an_approval_standing(office, chat, maria):
    ticket = await ticket_of(chat, LEAVE)
    assert reply(await chat.news()) == "There is no news."
    await chat.send(task("office", "refund", dollars=60))
    await decide(maria, ticket)
    told = await chat.news()
    assert "You have 1 days of leave." in reply(told)
    assert [each["description"] for each in pending(told)] == ["Refund $60"]
    assert reply(await chat.decide("approve")) == "Refunded $60."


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
        tries = decide(other, ticket), decide(other, ticket, "reject"), cancel(other, ticket)
        assert [await code(each) for each in (*tries, look_up(other, ticket))] == [404] * 4
        assert ticket not in str(await other.request("GET", "/pending"))
    assert (await look_up(requester, ticket))["status"] == "pending"


@pytest.mark.parametrize("forger", ["stranger", "requester"])
async def test_the_expert_checks_the_approver_for_itself(office, chat, forger, monkeypatch):
    monkeypatch.setattr(routes, "_to_decide", lambda row, *_: row)
    ticket = await ticket_of(chat, PAY)
    by = office.somebody() if forger == "stranger" else office.chat(chat.user, "finance")
    assert (await decide(by, ticket))["status"] == "refused"
    assert await office.done(chat) == []


async def test_confirming_again_is_no_approval(office, chat):
    ticket = await ticket_of(chat, LEAVE, idempotency_key="leave")
    again = await chat.chat().send(LEAVE, idempotency_key="leave")
    assert "where you first asked" in reply(again)
    assert (statuses(again), again["results"][0]["ticket"]) == (["pending"], ticket)
    assert await office.done(chat) == []


async def test_a_manager_cannot_ask_for_their_own_approval(maria):
    refused = await maria.send(LEAVE)
    assert (statuses(refused), "own request" in reply(refused)) == (["refused"], True)


async def test_two_holders_of_the_role_approve_at_once(office, chat):
    ticket = await ticket_of(chat, PAY)
    both = (code(decide(office.somebody("finance"), ticket)) for _ in range(2))
    assert sorted(await asyncio.gather(*both)) == [200, 409]
    assert await office.done(chat) == ["paid 100"]


@pytest.mark.parametrize("first", [0, 1])
async def test_of_an_approval_and_a_withdrawal_only_one_counts(office, chat, finance, first):
    ticket = await ticket_of(chat, PAY)
    follower = office.parts.follower
    row = await follower.tickets.find(ticket)  # both have read it while it waited
    acts = [
        lambda: follower.approve(row, Caller(user=finance.user, role="finance"), None),
        lambda: follower.cancel(row),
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


async def test_a_changed_effect_is_asked_again(office, chat, finance):
    ticket = await ticket_of(chat, PAY)
    seen = await inbox(finance, ticket)
    await office.set(chat, fee=5)
    early = Caller(user=finance.user, role="finance")
    assert (await decide(finance, ticket))["asked_again"]
    assert await office.done(chat) == []
    assert "It is now: Pay $105" in reply(await chat.news())

    assert await code(decide(finance, ticket, digest=seen["digest"])) == 409
    row = await office.parts.follower.tickets.find(ticket)
    with pytest.raises(routes.HTTPException, match="has changed"):
        routes._to_decide(row, routes.Decision(type="approve"), early)
    now = await inbox(finance, ticket)
    assert now["effect"] == "Pay $105"
    assert (await decide(finance, ticket, digest=now["digest"]))["status"] == "ok"
    assert await office.done(chat) == ["paid 105"]


async def test_a_changed_approver_is_asked_in_place_of_the_first(office, chat, maria):
    ticket = await ticket_of(chat, LEAVE)
    await office.set(chat, manager="noor")
    assert (await decide(maria, ticket))["asked_again"]
    assert (await code(decide(maria, ticket)), await office.done(chat)) == (404, [])
    await decide(office.chat("noor"), ticket)
    assert [each["approved_by"] for each in await office.audit(chat)] == ["noor"]


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [({"manager": ""}, "rejected", "Please ask again"), ({"frozen": 1}, "refused", "this month")],
)
async def test_the_rules_are_those_of_the_day_it_is_approved(
    office, chat, maria, change, status, words
):
    ticket = await ticket_of(chat, LEAVE)
    await office.set(chat, **change)
    assert (await decide(maria, ticket))["status"] == status
    assert (words in reply(await chat.news()), await office.done(chat)) == (True, [])


async def test_an_edit_goes_to_the_approver_as_edited(office, chat, maria):
    await chat.send(LEAVE)
    edited = await chat.decide({"type": "edit", "edited_action": {"args": {"days": 4}}})
    await decide(maria, edited["results"][0]["ticket"])
    assert await office.done(chat) == ["leave 4"]


async def test_it_runs_with_the_claims_of_the_requester(office, chat, finance):
    chat.claims = {"org": "acme"}
    await decide(finance, await ticket_of(chat, PAY))
    assert await office.done(chat) == ["paid 100 acme"]


@pytest.mark.parametrize("fault", [httpx.ConnectError, httpx.ReadError])
async def test_an_approval_is_sent_until_its_expert_answers(
    office, chat, finance, fault, monkeypatch
):
    ticket, send, tries = await ticket_of(chat, PAY), Connection.send_task, []

    async def badly(*given, **how):
        tries.append(fault is httpx.ReadError and await send(*given, **how))
        raise fault("away")

    with monkeypatch.context() as patch:
        patch.setattr(Connection, "send_task", badly)
        assert (await decide(finance, ticket))["status"] == "pending"
        await eventually(lambda: len(tries) > 2)
        assert await code(cancel(chat, ticket)) == 409
    assert ((await ended(chat, ticket))["status"], await office.done(chat)) == ("ok", ["paid 100"])


async def test_it_expires():
    async with open_office(settings={"approver_days": 1e-9}) as office:
        chat = office.somebody()
        await chat.send(LEAVE)
        ticket = (await chat.decide("approve"))["results"][0]["ticket"]
        assert await code(decide(office.chat("maria"), ticket)) == 409
        assert (await ended(chat, ticket))["status"] == "rejected"
        assert "did not decide it in time" in reply(await chat.news())


async def test_it_cannot_be_approved_between_its_expiry_and_its_closing(office, chat, maria):
    ticket, tickets = await ticket_of(chat, LEAVE), office.parts.follower.tickets
    await tickets.move(await tickets.find(ticket), expires_at=0)
    assert (await inbox(maria, ticket), await code(decide(maria, ticket))) == (None, 409)


async def test_a_repeat_of_a_rejected_request_keeps_its_one_outcome(chat, maria):
    ticket = await ticket_of(chat, LEAVE, idempotency_key="leave")
    await decide(maria, ticket, "reject")
    assert statuses(await chat.chat().send(LEAVE, idempotency_key="leave")) == ["rejected"]
    assert (await look_up(chat, ticket))["status"] == "rejected"


async def test_of_two_replicas_only_one_takes_up_a_row(office, chat):
    tickets = office.parts.follower.tickets
    row = await tickets.find(await ticket_of(chat, LEAVE))
    leases = [await tickets.reset(row, Work.due_at, row.due_at + n) for n in (1, 2)]
    assert [each is not None for each in leases] == [True, False]


async def test_an_approved_job_goes_on_under_the_same_ticket(office, chat, maria):
    ticket = await ticket_of(chat, MOVE | {"arguments": {"approver": "maria"}})
    assert (await decide(maria, ticket))["status"] == "pending"
    await office.set(chat, finish=1)
    assert (await ended(chat, ticket))["result"]["answer"] == "The archive has moved."
    assert [each["approved_by"] for each in await office.audit(chat)] == ["maria"]


async def test_a_task_after_it_is_skipped_and_says_why(chat):
    await chat.send(LEAVE | {"id": "a"}, LOOK | {"after": ["a"]})
    output = await chat.decide("approve")
    assert statuses(output) == ["pending", "skipped"]
    assert "'a', which is still pending" in reply(output)


async def test_a_program_must_bring_the_approvers_yes_itself():
    async with run_fleet(stand_in.expert) as fleet:
        ann = fleet.acting_for("ann")
        (proposal,) = (await ann.call("office", "pay")).proposals
        tries = [{}, {"approved_by": "bo"}, {"approved_by": "ann", "roles": ["finance"]}]
        for how in tries:
            assert (await ann.apply("office", proposal, **how)).status == "refused"
        done = await ann.apply("office", proposal, approved_by="bo", roles="finance")
        assert done.status == "ok"


async def test_an_approval_that_asked_nobody_opens_no_write_that_asks():
    async with run_expert(stand_in.expert) as expert:
        for name, arguments in (("pay", {}), ("refund", {"dollars": 50})):
            (made,) = (await expert.call(name, **arguments)).proposals
            yes = Approval(key=made.key, digest=made.digest, at=time.time(), asked=False)
            asked = expert._task(operation=name, arguments=arguments)
            assert (await expert._execute(asked, yes)).status == "needs_approval"


@pytest.mark.parametrize(
    "terms", [{"approver": ""}, {"approver": 7}, {"approver": "bo", "approver_role": "finance"}]
)
async def test_an_approver_that_names_nobody_is_the_authors_mistake(terms, caplog):
    expert = Expert("desk", "Books rooms.")

    @expert.write(scope="rooms")
    async def book(call: Call) -> None:
        """Book a room."""
        await call.confirm("Book it", **terms)

    async with run_expert(expert) as desk:
        assert (await desk.write("book")).status == "failed"
    assert "confirm()" in caplog.text


async def test_two_outcomes_in_the_same_words_are_both_told(chat, finance):
    for ticket in [await ticket_of(chat, PAY) for _ in range(2)]:
        await decide(finance, ticket)
    assert reply(await chat.news()).count("Paid $100.") == 2


@pytest.mark.parametrize("approver", ["demo", "maria", ""])
async def test_no_except_clause_carries_on_past_a_refusal_in_confirm(approver):
    expert, wired = Expert("bank", "Wires money."), []

    @expert.write(scope="money", outside=True)
    async def wire(call: Call) -> None:
        """Wire a dollar."""
        with suppress(Exception):
            await call.confirm("Wire $1", approver=approver)
        wired.append(1)

    async with run_expert(expert) as bank:
        assert ((await bank.write("wire")).status != "ok", wired) == (True, [])


async def test_a_request_to_an_expert_that_was_removed_ends_and_is_told(office, chat, maria):
    ticket = await ticket_of(chat, LEAVE)
    with mock.patch.dict(office.parts.experts.manifests, clear=True):
        assert (await decide(maria, ticket))["status"] == "unavailable"
        told = reply(await chat.news())
    assert ("“unavailable”" in told, "leave" in told) == (True, False)
    assert not (await look_up(chat, ticket))["has_news"]
