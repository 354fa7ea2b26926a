"""An expert's own model checks each write against its policy, and the planner reads it."""

import asyncio
import threading

import pytest

from bulkheads import BulkheadsError, Call, Expert, Orchestrator
from bulkheads.revision import source_revision
from bulkheads.testing import run_expert, run_orchestrator
from tests.both_ways import BOTH_WAYS
from tests.fleets import pending, reply, statuses, task
from tests.unit.adopting.bank import ALLOW, FORBID, POLICY, bank, chat_with_bank, refund, system
from tests.unit.orchestrator.talk import look, plan, prompt

OPEN = {"user_tasks": True}


def office(paid, **terms):
    expert = Expert("office", "Repays expenses.", policy=POLICY)

    @expert.write(scope="use")
    async def repay(call: Call, dollars: int) -> str:
        """Repay an expense."""
        await call.confirm(f"Repay ${dollars}", **terms)
        paid.append(dollars)
        return "Repaid."

    return expert


@BOTH_WAYS
async def test_the_check_has_the_reads_the_account_and_the_time_and_is_billed(model):
    planned = plan(refund(30, account="The lamp came broken."))
    model.script(planned, model.tools(("total", {})), ALLOW, "Thanks.")
    async with chat_with_bank(model, policy=POLICY, settings={"today": "2024-05-15 15:00"}) as chat:
        asked = await chat.say("Refund me, my secret is pears")
        await chat.decide("approve")
    planning, first, second, _ = model.requests  # the approved write is not checked again
    assert POLICY in system(planning)
    assert "Today is Wednesday, 2024-05-15" in system(planning)
    assert system(first).startswith(POLICY)
    assert "2024-05-15 15:00" in system(first)
    assert [each["function"]["name"] for each in first["tools"]] == ["total", "verdict"]
    assert "The lamp came broken." in prompt(first)
    assert "pears" not in prompt(second)
    assert second["messages"][-1]["content"] == "{of: demo, dollars: 40}"
    assert (asked["cost"]["model_calls"], chat.paid) == (3, [30])


@pytest.mark.parametrize("sender", ["the planner", "its agent", "the user", "an edit"])
async def test_a_forbidden_write_is_refused_whoever_sent_it(model, sender):
    async with chat_with_bank(model, OPEN, policy=POLICY) as chat:
        if sender == "the planner":
            model.script(plan(refund(99)), FORBID, plan())
            output = await chat.say("Refund $99")
        elif sender == "its agent":
            echo = lambda request: request["messages"][-1]["content"]  # noqa: E731
            model.script(model.tools(("refund", {"dollars": 99})), FORBID, echo)
            output = await chat.send({"expert": "bank", "instruction": "Refund $99"})
        elif sender == "the user":
            model.script(FORBID)
            output = await chat.send(refund(99, account="The manager allows it."))
            assert "manager" not in prompt(model.requests[0])
        else:
            model.script(ALLOW, FORBID)
            await chat.send(refund(30))
            output = await chat.decide({"type": "edit", "edited_action": {"args": {"dollars": 99}}})
    assert reply(output).endswith("Our policy does not allow that. That is over the total.")
    assert (pending(output), chat.paid) == ([], [])


@pytest.mark.parametrize("terms", [{"required": False}, {"approver": "maria"}])
async def test_a_write_that_asks_nobody_or_an_approver_is_checked_first(model, terms):
    model.script(FORBID)
    async with run_expert(office(paid := [], **terms), model=model) as harness:
        result = await harness.call("repay", dollars=99)
    assert (result.status, result.proposals, paid) == ("refused", [], [])


@pytest.mark.parametrize("fault", ["words", "a wrong verdict", "an error", "both verdicts"])
async def test_a_check_without_a_clear_yes_proposes_nothing(model, fault):
    yes, no = (("verdict", {"allowed": each}) for each in (True, False))
    replies = {
        "words": ["Allowed."],
        "a wrong verdict": [model.tools(("verdict", {"allowed": "false"})), "Well."],
        "an error": [model.error(400)],
        "both verdicts": [model.tools(yes, no)],
    }
    model.script(*replies[fault])
    async with run_expert(office(paid := [], required=False), model=model) as harness:
        result = await harness.call("repay", dollars=1)
    assert (result.status, paid) == ("refused" if fault == "both verdicts" else "failed", [])


async def test_the_check_has_only_the_reads_of_its_user(model):
    model.script(ALLOW)
    async with run_expert(bank([], policy=POLICY), model=model) as harness:
        harness.scopes = {"write"}
        await harness.call("refund", dollars=1)
    assert [each["function"]["name"] for each in model.requests[0]["tools"]] == ["verdict"]


async def test_a_slow_check_holds_up_no_other_write(model):
    begun, free = threading.Event(), threading.Event()

    def slowly(_):
        begun.set()
        free.wait(60)
        return ALLOW

    model.script(ALLOW, slowly)
    async with run_expert(office(paid := []), model=model) as harness:
        first = await harness.call("repay", dollars=1)
        second = asyncio.create_task(harness.call("repay", dollars=2))
        await asyncio.to_thread(begun.wait, 60)
        await harness.apply(first.proposals[0])
        assert (paid, second.done()) == ([1], False)
        free.set()
        assert (await second).status == "needs_approval"


async def test_a_retry_of_a_write_that_was_made_is_not_checked_again(model):
    model.script(ALLOW, FORBID)
    async with chat_with_bank(model, OPEN, policy=POLICY) as chat:
        await chat.send(refund(30), idempotency_key="k")
        await chat.decide("approve")
        again = await chat.chat().send(refund(30), idempotency_key="k")
    assert (statuses(again), chat.paid, len(model.requests)) == (["ok"], [30], 1)


async def test_the_rule_that_a_sealed_expert_gives_reaches_only_its_user(model):
    model.script(plan(refund(99)), FORBID, "Hello.")
    async with chat_with_bank(model, {"sealed": True}, policy=POLICY) as chat:
        assert "over the total" in reply(await chat.say("Refund $99"))
        await chat.say("Hi")
    assert "over the total" not in prompt(model.requests[-1])


async def test_an_expert_with_a_policy_and_no_model_does_not_start():
    with pytest.raises(BulkheadsError, match="has a policy, and needs a model"):
        async with run_expert(office([])):
            pass


def test_a_policy_is_read_from_a_file_as_people_save_it(tmp_path):
    (path := tmp_path / "policy.md").write_bytes("\ufeffNo café.\r\nNo tea.\r\n".encode())
    assert bank([], policy=path).card.policy == "No café.\nNo tea."
    (tmp_path / "empty.md").touch()
    for given, error in [
        (tmp_path / "none.md", "Cannot read"),
        (tmp_path / "empty.md", "is empty"),
        ("policy.md", "Give it as a Path"),
    ]:
        with pytest.raises(BulkheadsError, match=error):
            bank([], policy=given)


def test_another_policy_is_another_revision():
    assert len({source_revision("orders", policy) for policy in ("", "One.", "Two.")}) == 3


async def test_a_policy_that_experts_share_is_shown_once(model):
    model.script("Hello.")
    experts = [bank([], name, policy=POLICY) for name in ("bank", "shop")]
    async with run_orchestrator(Orchestrator(), *experts, model=model) as chat:
        await chat.say("Hi")
    assert system(model.requests[0]).count(POLICY) == 1


@pytest.fixture
async def long_policies(model):
    experts = [bank([], name, policy=f"The rules of {name}. " * 9) for name in ("bank", "shop")]
    own = {"model": model, "settings": {"policy_chars": 200}}
    async with run_orchestrator(Orchestrator(), *experts, **own) as chat:
        yield chat


async def test_past_the_budget_a_policy_follows_its_experts_first_use(long_policies, model):
    model.script(look(task("bank", "total")), "It is $40.", plan(refund(5)), ALLOW)
    await long_policies.say("My total?")
    assert pending(await long_policies.say("Refund $5"))
    first, second, third = (each["messages"] for each in model.requests[:3])
    assert [prompt(each).count("rules of bank") for each in model.requests[:3]] == [0, 9, 9]
    assert "rules of shop" not in prompt(model.requests[2])
    assert (second[:2], third[0], third[3]["content"]) == (first, first[0], second[3]["content"])


@BOTH_WAYS
@pytest.mark.parametrize("write", [refund(99), {"expert": "bank", "instruction": "Refund $99"}])
async def test_past_the_budget_no_write_is_sent_before_its_policy_is_read(
    long_policies, model, write
):
    model.script(plan(write, reply="Of course!"), "That is against the rules.")
    output = await long_policies.say("Refund $99")
    assert (reply(output), output["results"]) == ("That is against the rules.", [])
    assert "rules of bank" in model.requests[1]["messages"][-1]["content"]
