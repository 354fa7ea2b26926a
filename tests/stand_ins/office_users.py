"""What users of `office` do, through a harness in process or a `Conversation` with a server."""

import re

from bulkheads import BulkheadsError
from tests.fleets import ROOT, eventually, make_workspace, pending, statuses, task

LEAVE, PAY, REPORT = (task("office", name) for name in ("leave", "pay", "yearly_report"))
MOVE, LOOK = task("office", "move"), task("office", "look")


def office_workspace(folder):
    manifest = 'claims = ["org"]\n[roles]\ncustomer = ["office"]\n[callers]\nclerk = ["office"]'
    experts = {"office": ROOT / "tests/stand_ins/office.py"}
    return make_workspace(folder, (), experts, {"office": manifest})


async def ticket_of(chat, asked, **more):
    """Send a task, confirm it if it asks, and return its ticket."""
    output = await chat.send(asked, **more)
    output = await chat.decide("approve") if pending(output) else output
    assert (statuses(output), pending(output)) == (["pending"], [])
    return output["results"][0]["ticket"]


def look_up(chat, ticket):
    return chat.request("GET", f"/pending/{ticket}")


async def ended(chat, ticket):
    async def has_ended():
        found = await look_up(chat, ticket)
        return found if found["status"] != "pending" else None

    return await eventually(has_ended)


async def half_way(chat, ticket):
    async def has_said_so():
        return (await look_up(chat, ticket))["progress"] == "Half way"

    await eventually(has_said_so)


async def inbox(chat, ticket):
    """That request in this user's inbox, if it is there."""
    waiting = await chat.request("GET", "/approvals")
    return next((each for each in waiting if each["ticket"] == ticket), None)


def decide(chat, ticket, type="approve", **more):
    return chat.request("POST", f"/approvals/{ticket}", json={"type": type, **more})


def cancel(chat, ticket):
    return chat.request("DELETE", f"/pending/{ticket}")


async def code(request):
    """The HTTP status of a request."""
    try:
        await request
    except BulkheadsError as error:
        return int(re.search(r"HTTP (\d+)", str(error))[1])
    return 200
