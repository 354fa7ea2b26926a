"""From an approver's yes to the write: what may have changed, and an expert that is away."""

from unittest import mock

import httpx
import pytest

from bulkheads import Proposal, Result
from bulkheads.fleet.connection import Connection
from bulkheads.orchestrator.writes.table import Work
from tests.fleets import eventually, reply
from tests.stand_ins.office_users import (
    LEAVE,
    MOVE,
    PAY,
    cancel,
    code,
    decide,
    ended,
    look_up,
    ticket_of,
)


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


async def test_it_runs_with_the_claims_of_the_requester(office, chat, finance):
    chat.claims = finance.claims = {"org": "acme"}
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


async def test_of_two_replicas_only_one_takes_up_a_row(office, chat):
    tickets = office.parts.writes
    row = await tickets.ticket(await ticket_of(chat, LEAVE))
    leases = [await tickets.reset(row, Work.due_at, row.due_at + n) for n in (1, 2)]
    assert [each is not None for each in leases] == [True, False]


async def test_an_approved_job_goes_on_under_the_same_ticket(office, chat, maria):
    ticket = await ticket_of(chat, MOVE | {"arguments": {"approver": "maria"}})
    assert (await decide(maria, ticket))["status"] == "pending"
    await office.set(chat, finish=1)
    assert (await ended(chat, ticket))["result"]["answer"] == "The archive has moved."
    assert [each["approved_by"] for each in await office.audit(chat)] == ["maria"]


async def test_a_request_to_an_expert_that_was_removed_ends_and_is_told(office, chat, maria):
    ticket = await ticket_of(chat, LEAVE)
    with mock.patch.dict(office.parts.experts.manifests, clear=True):
        assert (await decide(maria, ticket))["status"] == "unavailable"
        told = reply(await chat.news())
    assert ("“unavailable”" in told, "leave" in told) == (True, False)
    assert not (await look_up(chat, ticket))["has_news"]


async def test_a_job_that_is_asked_again_and_rejected_is_told_as_rejected(office, chat, maria):
    ticket, runner = await ticket_of(chat, LEAVE), office.parts.runner
    row = await runner.writes.move(await runner.writes.ticket(ticket), {"state": "approved"})
    row = await runner.writes.move(row, {"state": "running", "job": "office.1"})
    changed = Proposal.model_validate(row.proposal | {"effect": "Take 2 days of leave"})
    await runner._take(row, Result.of(row.task, "needs_approval", proposals=[changed]))
    await chat.news()
    await chat.decide("approve")
    await decide(maria, ticket, "reject", message="No", digest=changed.digest)
    assert reply(await chat.news()).startswith("Not done: Take 2 days of leave. maria rejected it")
