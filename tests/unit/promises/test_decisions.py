"""An approval means what it showed. The orchestrator and its experts run in this process."""

import pytest
from langgraph.types import Command

from bulkheads.identity.tokens import Caller
from bulkheads.orchestrator.writes.runner import WriteRunner
from tests.both_ways import BOTH_WAYS, LANGGRAPH_ONLY
from tests.fleets import pending, reply, statuses, task
from tests.system.promises.deeds import BUY, edit

pytestmark = BOTH_WAYS


def effects(output):
    return [action["description"] for action in pending(output)]


async def overtaken(shop, user):
    """A thread that shows $2, after the same request on another thread has shown $200."""
    first = shop.chat(user)
    assert effects(await first.send(BUY, idempotency_key="k")) == ["Buy 1 for $2"]
    await shop.call(user, "set_price", dollars=200)
    assert effects(await shop.chat(user).send(BUY, idempotency_key="k")) == ["Buy 1 for $200"]
    return first


@pytest.mark.parametrize("decision", ["approve", edit()])
async def test_another_threads_proposal_is_not_what_a_decision_approves(hat_shop, user, decision):
    chat = await overtaken(hat_shop, user)
    assert effects(await chat.decide(decision)) == ["Buy 1 for $200"]
    assert await hat_shop.charged(user) == []
    assert statuses(await chat.decide("approve")) == ["ok"]
    assert await hat_shop.charged(user) == [200]


@LANGGRAPH_ONLY
async def test_a_double_click_does_not_approve_what_is_asked_again(hat_shop, user):
    chat = await overtaken(hat_shop, user)
    second_click = Caller(user=user, role="customer")  # it arrives now
    await chat.decide("approve")
    assert pending(
        await chat._run(Command(resume={"decisions": [{"type": "approve"}]}), second_click)
    )
    assert await hat_shop.charged(user) == []


async def test_an_interrupt_shows_its_own_proposal_though_another_has_replaced_it(hat_shop, user):
    chat = await overtaken(hat_shop, user)
    assert effects(await chat.decide("nonsense")) == ["Buy 1 for $2"]


async def test_an_edit_is_applied_at_once_while_the_shown_effect_holds(hat_shop, user):
    chat = hat_shop.chat(user)
    await chat.send(BUY)
    assert statuses(await chat.decide(edit(count=3))) == ["ok"]
    assert await hat_shop.charged(user) == [6]


async def test_an_edit_is_asked_again_with_its_own_effect_once_the_price_has_moved(hat_shop, user):
    chat = hat_shop.chat(user)
    await chat.send(BUY)
    await hat_shop.call(user, "set_price", dollars=200)
    assert effects(await chat.decide(edit(count=3))) == ["Buy 3 for $600"]
    await chat.decide("approve")
    assert await hat_shop.charged(user) == [600]


@pytest.mark.parametrize("checks_before", [0, 1])
async def test_a_price_that_moves_while_an_edit_is_checked_is_not_paid(
    hat_shop, user, checks_before
):
    chat = hat_shop.chat(user)
    await chat.send(BUY)
    hat_shop.after_proposal += [lambda: hat_shop.charged(user)] * checks_before
    hat_shop.after_proposal.append(lambda: hat_shop.call(user, "set_price", dollars=200))
    assert pending(await chat.decide(edit(count=3)))
    assert await hat_shop.charged(user) == []


async def test_a_revised_write_is_shown_first_and_a_refused_revision_loses_nothing(hat_shop, user):
    chat = hat_shop.chat(user)
    await chat.send(BUY)
    refused = await chat.decide(edit("revise", count=10))
    assert effects(refused) == ["Buy 1 for $2"]
    assert "At most 9 hats" in refused["__interrupt__"][0]["value"]["error"]
    assert effects(await chat.decide(edit("revise", count=3))) == ["Buy 3 for $6"]
    assert await hat_shop.charged(user) == []
    await chat.decide("approve")
    assert await hat_shop.charged(user) == [6]


SPELLINGS = [BUY, task("hats", "buy", count=1), task("hats", "buy", count="1")]


async def test_one_key_writes_once_however_the_arguments_are_spelt(hat_shop, user):
    chats = [hat_shop.chat(user) for _ in SPELLINGS]
    for chat, spelt in zip(chats, SPELLINGS, strict=True):
        await chat.send(spelt, idempotency_key="k")
    assert [statuses(await chat.decide("approve")) for chat in chats] == [["ok"]] * 3
    assert await hat_shop.charged(user) == [2]


@pytest.mark.parametrize("in_turn", [False, True])
async def test_equal_writes_of_one_request_all_count_however_spelt(hat_shop, user, in_turn):
    tasks = [
        each | {"id": str(n), "after": [str(n - 1)] if n and in_turn else []}
        for n, each in enumerate([*SPELLINGS, BUY])
    ]
    for _ in ("the request", "its retry"):
        chat = hat_shop.chat(user)
        output = await chat.send(*tasks, idempotency_key="k")
        while pending(output):
            output = await chat.decide(*["approve"] * len(pending(output)))
        assert statuses(output) == ["ok"] * 4
        assert [each["status"] for each in chat.streamed].count("ok") == 4
        assert await hat_shop.charged(user) == [2] * 4


async def test_a_retry_keeps_its_key_when_another_revision_derives_another(
    hat_shop, user, monkeypatch
):
    first, second = hat_shop.chat(user), hat_shop.chat(user)
    with monkeypatch.context() as as_version_1:
        as_version_1.setattr("bulkheads.expert.spelling.canonical", dict)
        await first.send(SPELLINGS[1], idempotency_key="k")
    await second.send(SPELLINGS[1], idempotency_key="k")
    assert [statuses(await chat.decide("approve")) for chat in (first, second)] == [["ok"]] * 2
    assert await hat_shop.charged(user) == [2]


async def test_so_does_a_retry_whose_first_try_died_after_its_write(hat_shop, user, monkeypatch):
    first, second = hat_shop.chat(user), hat_shop.chat(user)
    await first.send(SPELLINGS[1], idempotency_key="k")
    with monkeypatch.context() as dying:
        dying.setattr(WriteRunner, "_take", None)
        with pytest.RaisesGroup(TypeError):
            await first.decide("approve")
    monkeypatch.setattr("bulkheads.expert.spelling.canonical", dict)
    await second.send(SPELLINGS[1], idempotency_key="k")
    assert statuses(await second.decide("approve")) == ["ok"]
    assert await hat_shop.charged(user) == [2]


async def test_a_task_that_starts_after_a_forget_keeps_nothing_of_an_earlier_request(
    hat_shop, user
):
    hats = hat_shop.experts["hats"].database.memory
    hat_shop.after_proposal.append(lambda: hats.forget(user))
    later = task("hats", "note", after=["wait"])
    await hat_shop.chat(user).send(BUY, task("hats", "pause", id="wait", seconds=0), later)
    assert await hats.load(user) == {}
    await hat_shop.chat(user).send(task("hats", "note"))
    assert await hats.load(user) == {"size": "large"}


@pytest.mark.parametrize("decision", ["approve", edit(count=2)])
async def test_a_handoff_that_the_rules_make_after_a_decision_runs(hat_shop, user, decision):
    chat = hat_shop.chat(user)
    await chat.send(BUY)
    await hat_shop.call(user, "set_price", dollars=0)
    output = await chat.decide(decision)
    assert (statuses(output), reply(output)) == (["handoff", "ok"], "Sold out: try a cap.")


async def test_a_handoff_after_confirm_is_named_as_the_authors_mistake(hat_shop, user, caplog):
    chat = hat_shop.chat(user)
    await chat.send(task("hats", "buy_and_refer"))
    output = await chat.decide("approve")
    assert (statuses(output), await hat_shop.charged(user)) == (["failed"], [])
    assert "buy_and_refer raised Handoff after confirm()" in reply(output)
    assert "buy_and_refer raised Handoff after confirm()" in caplog.text
