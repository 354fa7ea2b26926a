"""At the expert itself, only the approval of exactly this write makes it happen."""

import asyncio
import time

from bulkheads.fleet.sdk import connect
from bulkheads.identity.tokens import Approval
from tests.fleets import task
from tests.system.isolation.watching import CANCEL, expert_token, run_once

ADDRESS = {"address1": "1 Elm St", "city": "Reno", "state": "NV", "country": "USA", "zip": "89501"}


async def test_a_write_without_its_own_approval_does_nothing(watched):
    async def send(given, proposal=None, **claims):
        yes = proposal and Approval(key=proposal["key"], digest=proposal["digest"], at=time.time())
        token = expert_token(watched, "orders", **{"user": "demo", "approval": yes} | claims)
        async with connect(watched.urls()["orders"], token) as sdk:
            return (await run_once(sdk, "orders", input={"task": given}))["result"]

    move = task("orders", "change_order_address", order_id=CANCEL["order_id"], **ADDRESS)
    elsewhere = move | {"arguments": move["arguments"] | {"address1": "2 Elm St"}}
    cancel = task("orders", "cancel_order", **CANCEL)
    look = task("orders", "get_order", order_id=CANCEL["order_id"])
    before, proposed = await asyncio.gather(send(look), send(move))
    (proposal,) = proposed["proposals"]

    tries = await asyncio.gather(
        send(move | {"approval": proposal, "proposals": [proposal]}),
        send(cancel, proposal),
        send(elsewhere, proposal),
        send(move, proposal, user="other"),
        send(move, proposal, scopes=["orders:read"]),
    )
    assert [each["status"] for each in tries] == [*["needs_approval"] * 3, "refused", "denied"]
    assert (await send(look))["data"] == before["data"]

    assert (await send(move, proposal))["status"] == "ok"
    assert (await send(cancel, proposal))["status"] == "refused"
    after = (await send(look))["data"]
    assert (after["status"], after["address"]["address1"]) == ("pending", "1 Elm St")
