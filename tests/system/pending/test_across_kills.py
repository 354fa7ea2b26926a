"""Approvals and jobs outlive both services. To spare restarts, they all live through the same."""

import asyncio
from types import SimpleNamespace

import pytest

from tests.fleets import eventually, pending, reply, statuses
from tests.sdk_chat import SdkChat
from tests.stand_ins.office_users import (
    LEAVE,
    MOVE,
    PAY,
    REPORT,
    cancel,
    code,
    decide,
    ended,
    half_way,
    inbox,
    look_up,
    ticket_of,
)
from tests.system.failure.tills import caller, restart, run
from tests.system.rollout.candidates import candidate

WORK = {
    **{"through": REPORT, "rerun": REPORT, "cancelled": REPORT, "broken": MOVE, "away": PAY},
    **{f"{race} {n}": PAY for race in ("twice", "withdrawn") for n in range(3)},
    **{"rolled": LEAVE, "forged": LEAVE},
}


async def at_office(fleet, user, operation="look", **arguments):
    async with caller(fleet) as clerk:
        result = await clerk.acting_for(user).call("office", operation, **arguments)
    assert result.status == "ok", result
    return result.data


async def done(fleet, user):
    return (await at_office(fleet, user))["done"]


@pytest.fixture(scope="module")
async def begun(fleet):
    """A user's conversation and ticket for each piece of `WORK`, after a kill of each service."""
    chats = {user: fleet.chat(user) for user in WORK}
    made = await asyncio.gather(*(ticket_of(chats[user], WORK[user]) for user in WORK))
    work = {
        user: SimpleNamespace(user=user, chat=chats[user], ticket=ticket)
        for user, ticket in zip(WORK, made, strict=True)
    }
    for user in ("through", "rerun", "cancelled", "broken"):
        await half_way(chats[user], work[user].ticket)

    await restart(fleet, "orchestrator")
    await at_office(fleet, "through", "note", text="finish=1")
    await ended(chats["through"], work["through"].ticket)

    await asyncio.to_thread(fleet.kill, "office")
    work["away"].decided = await decide(fleet.chat("fay", "finance"), work["away"].ticket)
    await asyncio.to_thread(fleet.up, ["office"])
    await ended(chats["away"], work["away"].ticket)
    return work


async def test_a_job_survives_a_restart_of_the_orchestrator_and_is_told_once(fleet, begun):
    own = begun["through"]
    assert await done(fleet, own.user) == ["began report"]
    assert "The report of 2030 is 42." in reply(await own.chat.news())
    assert reply(await own.chat.news()) == "There is no news."


async def test_an_approval_given_while_its_expert_is_down_is_applied_once(fleet, begun):
    own = begun["away"]
    assert own.decided["status"] == "pending"
    assert (await look_up(own.chat, own.ticket))["status"] == "ok"
    assert await done(fleet, own.user) == ["paid 100"]


async def test_two_holders_of_the_role_approve_at_the_same_moment(fleet, begun):
    holders = [fleet.chat(name, "finance") for name in ("fay", "finn")]
    for own in (begun[f"twice {n}"] for n in range(3)):
        codes = await asyncio.gather(*(code(decide(each, own.ticket)) for each in holders))
        assert (sorted(codes), await done(fleet, own.user)) == ([200, 409], ["paid 100"])


async def test_one_approves_as_the_requester_withdraws(fleet, begun):
    fay = fleet.chat("fay", "finance")
    for n, own in enumerate(begun[f"withdrawn {n}"] for n in range(3)):
        acts = [code(decide(fay, own.ticket)), code(cancel(own.chat, own.ticket))]
        order = -1 if n % 2 else 1
        codes = (await asyncio.gather(*acts[::order]))[::order]
        status = (await ended(own.chat, own.ticket))["status"]
        assert (codes, status, await done(fleet, own.user)) in (
            ([200, 409], "ok", ["paid 100"]),
            ([409, 200], "rejected", []),
        )


async def test_nobody_but_its_approver_can_approve_it(fleet, begun):
    own = begun["forged"]
    others = own.chat, fleet.chat("mallory", "finance"), fleet.chat("olga", "operator")
    assert [await code(decide(each, own.ticket)) for each in others] == [403, 404, 404]

    # Its user goes back to their own confirmation, and writes the approver's yes into it.
    history = await own.chat.client.threads.get_history(own.chat.thread, limit=20)
    asked = next(each for each in history if each["next"] == ["approve"])
    results = asked["values"]["results"]
    results[0]["proposals"][0] |= {"approver": None, "required": False}
    yes = {"type": "approve", "by": "maria", "roles": ["finance"]}
    command = {"update": {"results": results}, "resume": {"decisions": [yes]}}
    copy = SdkChat(fleet.urls()["orchestrator"], fleet.token(own.user))
    assert pending(await copy.send(LEAVE))
    forged = await run(copy, command=command)
    replayed = await run(own.chat, checkpoint=asked["checkpoint"])
    assert replayed["results"][0]["ticket"] == own.ticket
    assert statuses(forged) + statuses(replayed) == ["pending"] * 2
    assert await inbox(fleet.chat("maria"), forged["results"][0]["ticket"])
    assert await inbox(fleet.chat("maria"), own.ticket)
    assert await done(fleet, own.user) == []


async def test_an_outside_write_whose_expert_was_killed_ends_unknown(fleet, begun):
    own = begun["broken"]
    assert (await ended(own.chat, own.ticket))["status"] == "unknown"
    assert await done(fleet, own.user) == ["began move"]


async def test_a_read_whose_expert_was_killed_is_run_again(fleet, begun):
    own = begun["rerun"]
    await at_office(fleet, own.user, "note", text="finish=1")
    assert (await ended(own.chat, own.ticket))["result"]["data"]["total"] == 42
    assert await done(fleet, own.user) == ["began report"] * 2


async def test_cancelling_stops_the_work(fleet, begun):
    own = begun["cancelled"]

    async def is_at_work(count):
        return (await at_office(fleet, own.user))["working"] == count

    await eventually(lambda: is_at_work(1))
    assert (await cancel(own.chat, own.ticket))["status"] == "rejected"
    await eventually(lambda: is_at_work(0))


async def test_an_approval_that_waits_across_a_rollout_is_applied_by_stable(fleet, begun):
    """It follows the jobs' tests, since a job that the candidate took up would stop with it."""
    own, operator = begun["rolled"], fleet.chat("olga", "operator")
    with candidate(fleet, "office") as url:
        plan = {"url": url, "plan": {"stages": [100]}}
        await operator.request("POST", "/rollouts/office", json=plan)
        try:
            assert (await decide(fleet.chat("maria"), own.ticket))["status"] == "ok"
        finally:
            await operator.request("POST", "/rollouts/office/abort")
        revision = fleet.health(url)["revision"]
    audit = await own.chat.request("GET", "/audit", params={"user": own.user})
    (record,) = audit["writes"]["office"]
    assert (record["user_id"], record["approved_by"]) == (own.user, "maria")
    assert record["revision"] == fleet.health(fleet.urls()["office"])["revision"] != revision


async def test_a_program_waits_for_a_job_with_no_orchestrator(fleet):
    async with caller(fleet) as clerk:
        ann = clerk.acting_for("ann")
        started = await ann.call("office", "yearly_report")
        await ann.call("office", "note", text="finish=1")
        assert (started.status, (await ann.wait(started.ticket)).status) == ("pending", "ok")
