"""An expert that is down when the orchestrator starts."""

import httpx
import pytest

from bulkheads import Orchestrator
from bulkheads.fleet import cards
from bulkheads.fleet.connection import Connection
from bulkheads.storage.cards import StoredCards
from bulkheads.testing import run_orchestrator
from tests.fleets import reply, statuses
from tests.unit.orchestrator.talk import plan, prompt
from tests.unit.orchestrator.wallet import ASK, CARD, SHOW, wallet

REQUEST = "Show the saved card"


@pytest.fixture
def down(monkeypatch):
    """Experts refuse each connection from the time that this is called."""

    async def refuse(*_, **__):
        raise httpx.ConnectError("Connection refused")

    def go_down():
        monkeypatch.setattr(Connection, "card", refuse)
        monkeypatch.setattr("bulkheads.testing.in_process._InProcess.send_task", refuse)

    return go_down


@pytest.fixture(params=["model", "offline"])
def planner(request, model):
    return model if request.param == "model" else None


@pytest.fixture
def start(planner, tmp_path):
    """Start the fleet. Each orchestrator has the database of the one before it."""
    settings = {"database_url": f"sqlite:///{tmp_path}/orchestrator.db"}
    return lambda expert=None: run_orchestrator(
        Orchestrator(), expert or wallet(), model=planner, settings=settings
    )


async def in_ledger(chat):
    return [row["status"] for row in await chat.chat("op", "operator").request("GET", "/ledger")]


async def test_an_expert_that_was_never_seen_is_unavailable_in_the_ledger(start, down, model):
    model.script(plan(ASK))
    down()
    async with start() as chat:
        assert "right now" in reply(await chat.say(REQUEST))
        assert await in_ledger(chat) == ["unavailable"]
    assert all("give it an instruction: wallet" in prompt(each) for each in model.requests)


async def test_the_last_card_is_planned_with_after_a_restart(start, down, model, monkeypatch):
    model.script(plan(SHOW), plan(SHOW))
    async with start() as chat:
        await chat.request("GET", "/cards")
    down()
    async with start() as chat:
        assert statuses(await chat.say(REQUEST)) == ["unavailable"]
        monkeypatch.undo()
        assert CARD in reply(await chat.say(REQUEST))
        assert await in_ledger(chat) == ["unavailable", "ok"]


async def test_a_card_is_written_only_when_it_has_changed(start, down, monkeypatch):
    async def counted(self, card):
        saved.append(card.guidance)
        await save(self, card)

    saved, save = [], StoredCards.save
    monkeypatch.setattr(StoredCards, "save", counted)
    monkeypatch.setattr(cards, "_FRESH_SECONDS", 0)
    for guidance in ("Old.", "Old.", "New."):
        async with start(wallet(guidance=guidance)) as chat:
            for _ in range(3):
                (card,) = await chat.request("GET", "/cards")
                assert card["guidance"] == guidance
    assert saved == ["Old.", "New."]
    down()
    async with start() as chat:
        assert [card["guidance"] for card in await chat.request("GET", "/cards")] == ["New."]
