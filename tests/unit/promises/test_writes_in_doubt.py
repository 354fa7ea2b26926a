"""When the result of sending a write may be believed, and when the write must be settled."""

import httpx
import pytest

from bulkheads import Result
from bulkheads.fleet.connection import Connection
from bulkheads.fleet.writes import final_outcome
from tests.both_ways import BOTH_WAYS
from tests.fleets import statuses
from tests.system.promises.deeds import BUY

pytestmark = BOTH_WAYS


@pytest.mark.parametrize(
    ("sent", "only_copy", "settled", "final"),
    [
        ("ok", False, "failed", "ok"),
        ("unknown", True, "ok", "ok"),
        ("needs_approval", True, "failed", "failed"),  # it has no proposal to ask about
        ("unavailable", True, "ok", "unavailable"),
        ("unavailable", False, "ok", "ok"),
        ("unavailable", None, "unknown", "unknown"),
        ("refused", False, "ok", "ok"),
        ("refused", False, "failed", "refused"),
        ("refused", None, "failed", "refused"),
        ("denied", None, "failed", "denied"),
    ],
)
async def test_a_copy_that_did_nothing_says_nothing_of_other_copies(
    sent, only_copy, settled, final
):
    async def settle():
        return Result(expert="x", status=settled)

    async def was_only_copy(_):
        return only_copy

    counting = None if only_copy is None else was_only_copy
    assert (await final_outcome(Result(expert="x", status=sent), settle, counting)).status == final


async def test_a_second_copy_that_cannot_be_sent_reports_that_the_first_landed(
    hat_shop, user, monkeypatch
):
    first, second = hat_shop.chat(user), hat_shop.chat(user)
    for chat in (first, second):
        await chat.send(BUY, idempotency_key="k")
    hat_shop.lose_replies = True
    assert statuses(await first.decide("approve")) == ["unknown"]

    async def refuse_connection(*_, **__):
        raise httpx.ConnectError("")

    hat_shop.lose_replies = False
    monkeypatch.setattr(Connection, "send_task", refuse_connection)
    assert statuses(await second.decide("approve")) == ["ok"]
    assert await hat_shop.charged(user) == [2]
