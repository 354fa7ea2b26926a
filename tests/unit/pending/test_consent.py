"""What an expert checks for itself before a write passes `confirm`."""

import time
from contextlib import suppress

import pytest

from bulkheads import Call, Expert
from bulkheads.identity.tokens import Approval
from bulkheads.orchestrator.api import pending_routes as routes
from bulkheads.testing import run_expert, run_fleet
from tests.fleets import reply, statuses
from tests.stand_ins import office as stand_in
from tests.stand_ins.office_users import (
    LEAVE,
    PAY,
    decide,
    ticket_of,
)


@pytest.mark.parametrize("forger", ["stranger", "requester", "outsider"])
async def test_the_expert_checks_the_approver_for_itself(office, chat, forger, monkeypatch):
    monkeypatch.setattr(routes, "_to_decide", lambda row, *_: row)
    chat.claims = {"org": "acme"}
    ticket = await ticket_of(chat, PAY)
    by = office.somebody("customer" if forger == "stranger" else "finance")
    by.claims = {"org": "globex" if forger == "outsider" else "acme"}
    if forger == "requester":
        by.user, by.role = chat.user, ["customer", "finance"]
    assert (await decide(by, ticket))["status"] == "refused"
    assert await office.done(chat) == []


async def test_a_manager_cannot_ask_for_their_own_approval(maria):
    refused = await maria.send(LEAVE)
    assert (statuses(refused), "own request" in reply(refused)) == (["refused"], True)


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
