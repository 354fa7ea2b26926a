"""A user is told the whole of an effect, and what a write returned."""

import pytest

from bulkheads import Call, Expert, Orchestrator
from bulkheads.testing import run_expert, run_orchestrator
from tests.fleets import reply, task
from tests.stand_ins.office_users import cancel, decide, ticket_of

EFFECT = "Refund approx. $40 to Prof. Adams. It arrives in three days."

desk = Expert("desk", "Refunds and books.")


@desk.write(scope="desk")
async def refund(call: Call, approver: str | None = None) -> None:
    """Refund."""
    await call.confirm(EFFECT, approver=approver)


@desk.write(scope="desk")
async def book(call: Call, returns: dict | list | int | bool | None) -> object:
    """Book."""
    await call.confirm("Book a seat")
    return returns


@desk.write(scope="desk")
async def credit(call: Call) -> str:
    """Give a credit."""
    await call.confirm("Give a credit.\n\n$5 is refunded.\n\nIt is final.", approver="maria")
    return "$5 is refunded."


async def test_the_news_of_an_approved_write_says_everything_once():
    async with run_orchestrator(Orchestrator(), desk) as chat:
        await decide(chat.chat("maria"), await ticket_of(chat, task("desk", "credit")))
        told = reply(await chat.news())
    assert [told.count(each) for each in ("Give a credit", "$5", "It is final")] == [1, 1, 1]


async def test_whatever_ends_a_proposal_repeats_all_of_its_effect():
    own, other = task("desk", "refund"), task("desk", "refund", approver="maria")
    async with run_orchestrator(Orchestrator(), desk) as chat:
        await chat.send(own)
        told = [await chat.decide("reject")]
        await chat.send(own)
        told.append(await chat.send(task("desk", "missing")))
        await cancel(chat, await ticket_of(chat, other))
        told.append(await chat.news())
        await decide(chat.chat("maria"), await ticket_of(chat, other), "reject")
        told.append(await chat.news())
    assert [f"{EFFECT} None of that will happen." in reply(each) for each in told] == [True] * 4


@pytest.mark.parametrize(
    ("returns", "more"),
    [
        ({"reservation_id": "HAT7"}, "\n\nreservation id: HAT7"),
        ({"file": {"name": "a.pdf", "base64": "QUJD"}, "id": 7}, "\n\nfile: a.pdf, id: 7"),
        (["A1", "A2"], "\n\nA1; A2"),
        (0, "\n\n0"),
        *((nothing, "") for nothing in (None, True, {}, [])),
    ],
)
async def test_a_write_tells_what_it_returned(returns, more):
    async with run_expert(desk) as harness:
        assert (await harness.write("book", returns=returns)).answer == f"Done: Book a seat{more}"
