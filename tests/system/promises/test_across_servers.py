"""Approvals and unknown writes, through real servers and the command."""

import asyncio
import os
import pty

import pytest

from bulkheads import BulkheadsError
from tests.fleets import eventually, pending, reply, statuses, task
from tests.system.failure.tills import caller, restart
from tests.system.promises.deeds import BUY, READ, edit

WARNING = "Approving could do it twice"


async def account(fleet, user):
    async with caller(fleet) as clerk:
        return (await clerk.acting_for(user).call("hats", "account")).data


async def test_a_decision_is_bound_to_what_its_own_thread_showed(fleet, user):
    async def overtaken(user, decision):
        chat = fleet.chat(user)
        await chat.send(BUY, idempotency_key="k")
        await fleet.chat(user).send(task("hats", "set_price", dollars=200))
        await fleet.chat(user).send(BUY, idempotency_key="k")
        assert pending(await chat.decide(decision))[0]["description"] == "Buy 1 for $200"
        assert (await account(fleet, user))["charged"] == []
        assert statuses(await chat.decide("approve")) == ["ok"]

    await asyncio.gather(overtaken(f"{user} 1", "approve"), overtaken(f"{user} 2", edit()))


async def test_the_command_shows_an_edited_effect_before_it_is_made(fleet, user):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"e\nten\n10\ne\n3\ny\n")
    call = ("call", "hats", "buy", "--user", user, "--args", '{"count": 1}')
    shown = (await asyncio.to_thread(fleet.cli, *call, stdin=terminal)).stdout
    for each in (keyboard, terminal):
        os.close(each)
    steps = ["Buy 1 for $2", "must be JSON", "At most 9", "Approve? Buy 3 for $6", "Charged $6"]
    assert sorted(steps, key=shown.index) == steps
    assert (await account(fleet, user))["charged"] == [6]


async def test_a_user_reads_their_own_audit_record_and_no_one_elses(fleet, user):
    chat = fleet.chat(user)
    await chat.send(BUY)
    await chat.decide("approve")
    (write,) = (await chat.request("GET", "/audit", params={"user": user}))["writes"]["hats"]
    assert write["effect"] == "Buy 1 for $2"
    with pytest.raises(BulkheadsError, match="403"):
        await fleet.chat("another").request("GET", "/audit", params={"user": user})


async def test_an_operator_lists_and_closes_the_writes_that_a_crash_left_unknown(fleet, user):
    def command(*arguments):
        return asyncio.to_thread(fleet.json, "unknown-writes", *arguments)

    hang, chat = task("hats", "ship", then="hang"), fleet.chat(user)
    await chat.send(hang)
    approving = asyncio.create_task(chat.decide("approve"))

    async def has_posted():
        return (await account(fleet, user))["posts"]

    await eventually(has_posted)
    await restart(fleet, "hats")
    assert statuses(await approving) == ["unknown"]
    async with caller(fleet) as clerk:  # of this one, the orchestrator knows nothing
        clerk = clerk.acting_for("direct")
        (proposal,) = (await clerk.call("hats", "ship", then="crash")).proposals
        assert (await clerk.apply("hats", proposal)).status == "unknown"

        async def warns():
            return WARNING in str(pending(await fleet.chat(user).send(hang)))

        await eventually(warns)
        ours, direct = (await command("list"))["writes"]
        assert (ours["user"], direct["user"], direct["key"]) == (user, "direct", proposal.key)
        assert (await command("close", "hats", ours["key"], "--made"))["made"]
        assert (await command("close", "hats", direct["key"], "--made"))["made"]
        assert (await clerk.apply("hats", proposal)).status == "ok"

    assert (await command("list"))["writes"] == []
    told = [reply(await chat.send(READ)) for _ in range(2)]
    assert told == ["This earlier change was made: Book the courier\n\nHello.", "Hello."]
    assert not await warns()
    (record,) = (await chat.request("GET", "/audit", params={"user": user}))["writes"]["hats"]
    assert (record["result"], record["closed_by"]) == ("ok", "operator")
