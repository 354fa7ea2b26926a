"""A request is stopped by its user's loss of a role, or by an operator."""

import httpx
import pytest

from bulkheads.fleet.connection import Connection
from bulkheads.fleet.sdk import bearer
from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import user_token
from bulkheads.testing.in_process import http_to
from tests.fleets import eventually, reply
from tests.stand_ins import office as stand_in
from tests.stand_ins.office_users import (
    LOOK,
    PAY,
    REPORT,
    cancel,
    code,
    decide,
    ended,
    half_way,
    ticket_of,
)
from tests.unit.pending.conftest import open_office


@pytest.fixture
def operator(office):
    return office.somebody("operator")


@pytest.mark.parametrize("way", ["run", "route"])
@pytest.mark.parametrize(
    ("roles", "status"), [(["former"], "denied"), (["staff"], "ok"), (["former", "staff"], "ok")]
)
async def test_the_role_of_the_latest_sign_in_counts(office, chat, finance, way, roles, status):
    ticket = await ticket_of(chat, PAY)
    for role in roles:
        later = office.chat(chat.user, role)
        await (later.send(LOOK) if way == "run" else later.request("GET", "/me"))
    assert (await decide(finance, ticket))["status"] == status
    assert await office.done(chat) == ["paid 100"] * (status == "ok")


@pytest.mark.parametrize(
    ("older", "newer", "status"), [("customer", "former", "denied"), ("staff", None, "ok")]
)
async def test_an_older_token_or_one_with_no_role_changes_nothing(older, newer, status):
    async with open_office({"roles": {older: ["office"]}}) as office:
        chat, keys = office.somebody(older), Keyring(office.parts.settings)
        ticket = await ticket_of(chat, PAY)
        tokens = [user_token(keys, chat.user, role) for role in (older, newer)]
        async with http_to(chat._service.app) as http:
            for token in reversed(tokens):
                assert (await http.get("/me", headers=bearer(token))).is_success
        assert (await decide(office.somebody("finance"), ticket))["status"] == status


async def test_an_operator_lists_and_withdraws_a_request(office, chat, finance, operator):
    ticket, of_chat = await ticket_of(chat, PAY), {"params": {"user": chat.user}}
    assert await code(finance.request("GET", "/pending", **of_chat)) == 403
    (listed,) = await operator.request("GET", "/pending", **of_chat)
    assert (listed["ticket"], listed["effect"], listed["can_cancel"]) == (ticket, "Pay $100", True)
    assert (await cancel(operator, ticket))["status"] == "rejected"
    assert [await code(decide(finance, ticket)), await code(cancel(operator, ticket))] == [409] * 2
    assert "an operator withdrew it" in reply(await chat.news())
    assert await office.done(chat) == []


async def test_an_operator_stops_a_job(chat, operator):
    ticket = await ticket_of(chat, REPORT)
    await half_way(chat, ticket)
    assert (await cancel(operator, ticket))["status"] == "rejected"
    await eventually(lambda: not stand_in.working[chat.user])
    assert "an operator withdrew it" in reply(await chat.news())


@pytest.mark.parametrize(
    ("fault", "lands", "status"),
    [
        (httpx.ConnectError, False, "rejected"),
        (httpx.ReadError, False, "rejected"),
        (httpx.ReadError, True, "ok"),
    ],
)
async def test_an_operator_stops_an_approved_write_unless_it_has_landed(
    office, chat, finance, operator, fault, lands, status, monkeypatch
):
    ticket, send = await ticket_of(chat, PAY), Connection.send_task

    async def badly(*given, **how):
        if lands:
            await send(*given, **how)
        raise fault("away")

    with monkeypatch.context() as patch:
        patch.setattr(Connection, "send_task", badly)
        assert (await decide(finance, ticket))["status"] == "pending"
        await cancel(operator, ticket)
    assert (await ended(chat, ticket))["status"] == status
    assert await office.done(chat) == ["paid 100"] * lands


async def test_an_operator_reads_no_sealed_effect_and_no_answer():
    async with open_office({"sealed": True}) as office:
        chat, operator = office.somebody(), office.somebody("operator")
        await office.set(chat, finish=1)
        await ended(chat, await ticket_of(chat, REPORT))
        ticket = await ticket_of(chat, PAY)
        listed = await operator.request("GET", "/pending", params={"user": chat.user})
        seen = [*listed, await cancel(operator, ticket)]
    assert [each["effect"] for each in seen] == ["(sealed)"] * 3
    assert not any(words in str(seen) for words in ("Pay", "report"))
