"""Fleets of tills, and a user's ways to look at them."""

import asyncio
import os
from functools import partial
from unittest import mock
from urllib.parse import urlsplit

from bulkheads import Fleet
from bulkheads_tools.local.process import port_is_free
from tests.fleets import ROOT, eventually, make_workspace, task

TILL = ROOT / "tests/stand_ins/till.py"
ADD = task("alpha", "add")
APPROVE = {"resume": {"decisions": [{"type": "approve"}]}}
_started = {}


def till_workspace(folder, *names, shop=(), limits=""):
    """Any till may hand over to alpha or beta, and the service `clerk` may call them all."""
    manifest = (
        'handoffs = ["alpha", "beta"]\n[roles]\ncustomer = ["till"]\n[callers]\nclerk = ["till"]\n'
        f"[limits]\n{limits}"
    )
    return make_workspace(folder, shop, dict.fromkeys(names, TILL), dict.fromkeys(names, manifest))


def caller(fleet, name="clerk"):
    """`bulkheads.Fleet`, as a program in this workspace would make it."""
    with mock.patch.dict(os.environ, fleet.shell, clear=True):
        return Fleet(name)


async def look(fleet, user, till="alpha"):
    """What a till holds for a user, asked of the till itself."""
    async with caller(fleet) as clerk:
        result = await clerk.acting_for(user).call(till, "look")
    assert result.status == "ok", result
    return result.data


async def dollars(fleet, user, till="alpha"):
    return (await look(fleet, user, till))["dollars"]


async def restart(fleet, *names):
    """SIGKILL these, and start them again."""
    for name in names:
        await asyncio.to_thread(fleet.kill, name)
        await eventually(partial(port_is_free, urlsplit(fleet.urls()[name]).port))
    await asyncio.to_thread(fleet.up, names)


async def run(chat, **request):
    """A run by the plain SDK, to its end."""
    return await chat.client.runs.wait(chat.thread, "orchestrator", **request)


def side_by_side(case):
    """Run `case(tills, user)` at once with the module's other such tests, as a user of its own.

    Each run on `langgraph dev` first waits a second, which would otherwise add up.
    """

    async def test(request, tills):
        if case not in _started:
            for item in request.session.items:
                if item.path == request.path and (other := getattr(item.function, "case", None)):
                    _started[other] = asyncio.create_task(other(tills, other.__name__))
        await _started[case]

    test.case = case
    return test
