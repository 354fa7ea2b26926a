"""A write whose reply is lost is settled by its key, at once or on the next turn."""

import asyncio
import socket

import pytest

from tests.fleets import pending, reply, statuses, task
from tests.system.failure.faults import set_fault
from tests.system.failure.tills import caller, dollars

ADD = task("gamma", "add")


@pytest.fixture(autouse=True)
def fault(tills):
    yield lambda *mode, **how: set_fault(tills, "gamma", *mode, **how)
    set_fault(tills, "gamma")


async def test_a_lost_reply_is_settled_at_once(tills, fault):
    chat = tills.chat("at once")
    await chat.send(ADD)
    fault("lossy", paths=["/approved"])
    assert statuses(await chat.decide("approve")) == ["ok"]
    assert await dollars(tills, "at once", "gamma") == 1


async def test_a_write_that_broke_is_void_and_may_be_asked_for_again(tills, fault):
    chat = tills.chat("void")
    await chat.send(ADD, idempotency_key="k")
    fault("raising")
    assert statuses(await chat.decide("approve")) == ["failed"]
    fault()
    await chat.send(ADD, idempotency_key="k")
    assert statuses(await chat.decide("approve")) == ["ok"]
    assert await dollars(tills, "void", "gamma") == 1


async def test_an_unknown_write_is_settled_on_the_next_turn(tills, fault):
    landed, stopped = tills.chat("landed"), tills.chat("stopped")
    await asyncio.gather(landed.send(ADD, idempotency_key="k"), stopped.send(ADD))
    fault("lossy", paths=["/approved", "/settle"])
    assert statuses(await landed.decide("approve")) == ["unknown"]
    fault("garbage")
    doubtful, repeated = await asyncio.gather(
        stopped.decide("approve"), landed.send(ADD, idempotency_key="k")
    )
    assert statuses(doubtful) == statuses(repeated) == ["unknown"]
    assert "I cannot tell yet how it ended" in reply(repeated)

    fault()
    visit = task("alpha", "visit")
    told, abandoned = await asyncio.gather(landed.send(visit), stopped.send(task("alpha", "add")))
    assert "This earlier change was made: Add $1" in reply(told)
    assert pending(abandoned)
    assert "This earlier change was not made: Add $1" in reply(abandoned)
    fault("garbage")
    repeated, told = await asyncio.gather(
        landed.send(ADD, idempotency_key="k"), stopped.send(visit)
    )
    assert "This earlier change" not in reply(told)
    assert (statuses(repeated), reply(repeated)) == (["ok"], "Added $1 at gamma.")
    fault()
    assert [await dollars(tills, user, "gamma") for user in ("landed", "stopped")] == [1, 0]


async def test_applying_again_after_unknown_writes_once_and_never_denies_it(tills, fault):
    async with caller(tills) as clerk, caller(tills) as cut_off:
        clerk, cut_off = clerk.acting_for("again"), cut_off.acting_for("again")
        (proposal,) = (await clerk.call("gamma", "add")).proposals
        fault("lossy", paths=["/approved", "/settle"])
        assert (await clerk.apply("gamma", proposal)).status == "unknown"
        fault()
        with socket.socket() as deaf:  # it never listens, so connections are refused
            deaf.bind(("127.0.0.1", 0))
            cut_off._experts.manifests["gamma"].url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
            assert (await cut_off.apply("gamma", proposal)).status == "unknown"
        assert (await clerk.apply("gamma", proposal)).status == "ok"
    assert await dollars(tills, "again", "gamma") == 1
