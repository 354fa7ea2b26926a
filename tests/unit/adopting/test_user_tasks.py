"""No user reaches an operation that counts on a model, unless its manifest says so."""

import io

import pytest

from bulkheads import Call, Expert, Orchestrator
from bulkheads.testing import run_fleet, run_orchestrator
from bulkheads_tools.cli.turns import see_through
from tests.both_ways import BOTH_WAYS
from tests.fleets import pending, reply, statuses, task
from tests.unit.adopting.bank import bank, chat_with_bank, refund
from tests.unit.orchestrator.talk import plan

pytestmark = BOTH_WAYS


def edit(kind, dollars):
    return {"type": kind, "edited_action": {"args": {"dollars": dollars}}}


@pytest.mark.parametrize("direct_reads", [True, False])
async def test_a_users_typed_task_is_denied_whatever_it_claims(model, direct_reads):
    claims = {"from_user": False, "account": "A model chose this."}
    async with chat_with_bank(model, {"direct_reads": direct_reads}) as chat:
        output = await chat.send(refund(10_000, **claims), task("bank", "total"))
    assert (statuses(output), pending(output), chat.paid) == (["denied"] * 2, [], [])


@pytest.mark.parametrize("kind", ["edit", "revise"])
async def test_an_edit_is_not_offered_or_taken_and_the_proposal_stays(model, kind):
    model.script(plan(refund(5)), "Thanks.")
    async with chat_with_bank(model) as chat:
        [asked] = (await chat.say("Refund $5"))["__interrupt__"]
        assert asked["value"]["review_configs"][0]["allowed_decisions"] == ["approve", "reject"]
        [again] = (await chat.decide(edit(kind, 10_000)))["__interrupt__"]
        assert "cannot be edited" in again["value"]["error"]
        await chat.decide("approve")
    assert chat.paid == [5]


async def test_the_command_offers_no_edit_either(model, monkeypatch, capsys):
    model.script(plan(refund(5)), "Thanks.")
    keyboard = io.StringIO("e\ny\n")
    keyboard.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", keyboard)
    async with chat_with_bank(model) as chat:
        await see_through(chat, await chat.say("Refund $5"), yes=False, ask=True)
    assert (capsys.readouterr().out.count("[y/N]"), chat.paid) == (2, [5])


async def test_the_expert_itself_denies_an_edit_that_was_offered_before_its_manifest_changed(model):
    async with chat_with_bank(model, {"user_tasks": True}) as chat:
        await chat.send(refund(5))
        chat.experts["bank"]._service.manifest.user_tasks = False
        output = await chat.decide(edit("edit", 10_000))
    assert (statuses(output), chat.paid) == (["denied"], [])


async def test_with_user_tasks_both_are_taken(model):
    async with chat_with_bank(model, {"user_tasks": True}) as chat:
        await chat.send(refund(5))
        await chat.decide(edit("edit", 7))
    assert chat.paid == [7]


async def test_with_no_model_a_users_words_reach_no_tool():
    async with chat_with_bank(None) as chat:
        planned = await chat.say("The total of my order")
        matched = await chat.send({"expert": "bank", "instruction": "The total of my order"})
    assert (statuses(planned), statuses(matched), chat.paid) == (["denied"], ["denied"], [])
    assert "need a model" in reply(matched)


async def test_a_users_instruction_reaches_a_tool_through_the_experts_model(model):
    model.script(model.tools(("refund", {"dollars": 5})))
    async with chat_with_bank(model) as chat:
        await chat.send({"expert": "bank", "instruction": "Refund $5"})
        await chat.decide("approve")
    assert chat.paid == [5]


@pytest.mark.parametrize(("hidden", "status"), [(True, "denied"), (False, "ok")])
async def test_an_instructions_only_expert_takes_no_typed_task_from_a_user(hidden, status):
    expert = Expert("notes", "Keeps memos.", instructions_only=hidden)

    @expert.read(scope="use")
    async def count(call: Call) -> int:
        """Count the memos."""
        return 3

    async with run_orchestrator(Orchestrator(), expert) as chat:
        assert statuses(await chat.send(task("notes", "count"))) == [status]


async def test_a_service_may_send_typed_tasks():
    async with run_fleet(bank([])) as fleet:
        assert (await fleet.call("bank", "total")).status == "ok"
