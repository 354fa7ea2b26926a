"""A request whose effect has changed goes back to its user before any approver can decide it."""

import base64

import pytest

from bulkheads import Call, Expert, Orchestrator
from bulkheads.identity.tokens import Caller
from bulkheads.orchestrator.api import pending_routes as routes
from bulkheads.testing import run_orchestrator
from tests.both_ways import BOTH_WAYS
from tests.fleets import pending, reply, statuses, task
from tests.stand_ins.office_users import PAY, cancel, code, decide, ended, inbox, look_up, ticket_of
from tests.unit.pending.conftest import open_office

pytestmark = BOTH_WAYS


async def changed(office, chat, finance, **more):
    """The ticket of a payment of $100, which was $900 when it was approved."""
    ticket = await ticket_of(chat, PAY, **more)
    await office.set(chat, fee=800)
    answer = await decide(finance, ticket)
    assert (answer["asked_again"], answer["effect"]) == (True, "Pay $100")
    return ticket


async def approve_as_listed(finance, ticket):
    return await decide(finance, ticket, digest=(await inbox(finance, ticket))["digest"])


async def test_its_user_confirms_it_and_then_the_approver_must_name_it(office, chat, finance):
    early = Caller(user=finance.user, role="finance")
    ticket = await changed(office, chat, finance)
    for _ in range(2):  # before its user is shown it, and while they look at it
        assert (await inbox(finance, ticket), await code(decide(finance, ticket))) == (None, 409)
        own = await look_up(chat, ticket)
        assert (own["status"], own["effect"]) == ("pending", "Pay $900")
        asked = await chat.news()
        assert [each["description"] for each in pending(asked)] == ["Pay $900"]
    assert "has changed" in reply(asked)

    confirmed = await chat.decide("approve")
    assert (statuses(confirmed), confirmed["results"][0]["ticket"]) == (["pending"], ticket)
    assert [await code(decide(finance, ticket, **how)) for how in ({}, {"digest": "x"})] == [
        409
    ] * 2
    row = await office.parts.writes.ticket(ticket)
    with pytest.raises(routes.HTTPException, match="has changed"):
        routes._to_decide(
            row, routes.Decision(type="approve", digest=row.proposal["digest"]), early
        )
    assert await office.done(chat) == []

    assert (await approve_as_listed(finance, ticket))["status"] == "ok"
    assert await office.done(chat) == ["paid 900"]
    assert "Paid $900." in reply(await chat.news())


@pytest.mark.parametrize(
    "how", ["rejects", "withdraws unseen", "withdraws", "withdraws, then looks", "asks for more"]
)
async def test_its_user_may_turn_it_down(office, chat, finance, how):
    ticket = await changed(office, chat, finance)
    if how != "withdraws unseen":
        await chat.news()
    if how == "rejects":
        assert "you declined it: Pay $900" in reply(await chat.decide("reject"))
    elif how == "asks for more":
        assert "declined this" in reply(await chat.send(task("office", "look")))
    else:
        await cancel(chat, ticket)
        told = await (chat.decide("approve") if how == "withdraws" else chat.news())
        assert (reply(told).count("you withdrew it"), pending(told)) == (1, [])
    own = await look_up(chat, ticket)
    assert (own["status"], own["has_news"], await office.done(chat)) == ("rejected", False, [])


async def test_it_comes_with_the_next_reply_and_beside_other_proposals(office, chat, finance):
    await changed(office, chat, finance)
    asked = await chat.send(task("office", "refund", dollars=60))
    assert [each["description"] for each in pending(asked)] == ["Refund $60", "Pay $900"]
    assert statuses(await chat.decide("approve", "approve")) == ["ok", "pending"]


async def test_a_retry_shows_the_new_effect_under_the_same_ticket(office, chat, finance):
    ticket = await changed(office, chat, finance, idempotency_key="pay")
    again = chat.chat()
    (card,) = pending(await again.send(PAY, idempotency_key="pay"))
    assert card["description"] == "Pay $900"
    assert (await again.decide("approve"))["results"][0]["ticket"] == ticket
    assert await code(decide(finance, ticket)) == 409
    await approve_as_listed(finance, ticket)
    assert await office.done(chat) == ["paid 900"]


async def test_a_stale_card_is_asked_again_with_the_new_effect(office, chat, finance):
    await (stale := chat.chat()).send(PAY, idempotency_key="pay")
    await changed(office, chat, finance, idempotency_key="pay")
    assert reply(await stale.decide("approve")) == "Waiting for your approval: Pay $900"


async def test_its_card_outlasts_an_ordinary_one_and_keeps_its_tenant(
    office, chat, finance, monkeypatch
):
    chat.claims = finance.claims = {"org": "acme"}
    ticket = await changed(office, chat, finance)
    await chat.news()
    monkeypatch.setattr(office.parts.settings, "approval_seconds", 0)
    chat.claims = {"org": "globex"}
    assert statuses(await chat.decide("approve")) == ["pending"]
    await approve_as_listed(finance, ticket)
    assert await office.done(chat) == ["paid 900 acme"]


async def test_its_user_is_told_if_a_new_proposal_replaces_it(model):
    model.script({"tasks": [task("office", "refund", dollars=60)]})
    async with open_office(model=model) as office:
        chat = office.somebody()
        await changed(office, chat, office.somebody("finance"))
        await chat.news()
        assert "not done: Pay $900" in reply(await chat.say("Refund me $60"))


async def test_only_as_many_come_back_as_a_turn_has_room_for():
    async with open_office(settings={"max_tasks": 2}) as office:
        chat = office.somebody()
        tickets = [await ticket_of(chat, PAY) for _ in range(3)]
        await office.set(chat, fee=800)
        for ticket in tickets:
            await decide(office.somebody("finance"), ticket)
        assert [len(pending(await chat.news())) for _ in range(2)] == [2, 2]
        await chat.decide("approve", "approve")
        assert len(pending(await chat.news())) == 1


async def test_it_expires_if_its_user_never_comes_back(office, chat, finance):
    ticket, tickets = await changed(office, chat, finance), office.parts.writes
    await tickets.move(await tickets.ticket(ticket), {"expires_at": 0, "due_at": 0})
    assert "you did not confirm it in time" in (await ended(chat, ticket))["result"]["answer"]
    assert pending(await chat.news()) == []


async def test_a_sealed_experts_new_effect_reaches_no_planner(model):
    model.script(*["Hello."] * 3)
    async with open_office({"sealed": True}, model=model) as office:
        chat = office.somebody()
        await changed(office, chat, office.somebody("finance"))
        assert "Pay $900" in reply(await chat.say("Hi"))
        await chat.say("Hi again")
        await chat.decide("approve")
        await chat.say("And again")
    assert (len(model.requests), "$900" in str(model.requests)) == (3, False)


async def test_an_edit_that_needs_no_approver_ends_its_ticket():
    shop, fee = Expert("shop", "Sells hats."), [0]

    @shop.write(scope="hats")
    async def buy(call: Call, hats: int) -> str:
        """Buy hats."""
        await call.confirm(f"${hats + fee[0]}", approver="maria" if hats > 1 else None)
        return "Bought."

    async with run_orchestrator(Orchestrator(), shop) as chat:
        ticket, fee[0] = await ticket_of(chat, task("shop", "buy", hats=2)), 5
        await decide(chat.chat("maria"), ticket)
        await chat.news()
        edited = await chat.decide({"type": "edit", "edited_action": {"args": {"hats": 1}}})
        tickets = chat._service.parts.writes
        row = await tickets.ticket(ticket)
        assert (reply(edited), await tickets.payload(row)) == ("Bought.", None)
        assert (row.announce_at is not None, reply(await chat.news())) == (
            True,
            "There is no news.",
        )


async def test_it_keeps_the_files_and_inputs_of_its_first_request():
    claims, price = Expert("claims", "Repays receipts."), [1]

    @claims.read(scope="claims")
    async def centre(call: Call) -> str:
        """Find the cost centre."""
        return "C7"

    @claims.write(scope="claims")
    async def repay(call: Call) -> str:
        """Repay a receipt."""
        await call.confirm(f"Repay ${price[0]}", approver_role="finance")
        return f"{call.attachments[0].content.decode()} on {call.inputs['a']['answer']}"

    file = {"type": "file", "mime_type": "text/plain", "filename": "taxi.txt"}
    said = [{"role": "user", "content": [file | {"base64": base64.b64encode(b"taxi").decode()}]}]
    tasks = task("claims", "centre", id="a"), task("claims", "repay", after="a")
    manifests = {"claims": {"attachments": ["text/*"]}}
    async with run_orchestrator(Orchestrator(), claims, manifests=manifests) as chat:
        await chat.send(tasks[0], tasks[1] | {"attach": ["taxi.txt"]}, messages=said)
        ticket, finance = (
            (await chat.decide("approve"))["results"][1]["ticket"],
            chat.chat("fay", "finance"),
        )
        price[0] = 2
        await decide(finance, ticket)
        await chat.news()
        await chat.decide("approve")
        await approve_as_listed(finance, ticket)
        assert (await look_up(chat, ticket))["result"]["answer"] == "taxi on C7"
