import asyncio
import uuid

import pytest

from bulkheads import BulkheadsError, Orchestrator, Result, Task
from bulkheads.admin.rollouts.differences import unlike
from bulkheads.manifest import Manifest
from bulkheads.testing import ScriptedModel, run_expert, run_orchestrator
from tests.both_ways import BOTH_WAYS
from tests.fleets import reply, statuses, task
from tests.stand_ins.leaking import (
    MANIFESTS,
    SECRET,
    WAYS,
    desk,
    desks,
    heard,
    leaky,
    not_payrolls,
    try_to_leak,
)
from tests.unit.orchestrator.talk import look, plan, prompt

pytestmark = BOTH_WAYS


@pytest.fixture(scope="module")
async def fleet(model_server):
    async with desks(model_server) as fleet:
        yield fleet


@pytest.fixture
def chat(fleet):
    return fleet.chat(uuid.uuid4().hex)


@pytest.mark.parametrize("way", WAYS)
async def test_what_it_says_reaches_the_user_and_no_one_else(chat, model, way):
    model.script(leaky)
    first = await try_to_leak(chat, way)
    assert SECRET in (str(first["results"][0]["data"]) if way == "data" else reply(first))
    assert SECRET not in not_payrolls(model.requests)
    told = await heard(chat.chat(), "travel")
    assert len(told) >= 3
    assert SECRET not in str(told)


@pytest.mark.parametrize("way", ["answer", "data", "effect", "error"])
async def test_without_the_seal_the_same_planner_passes_it_on(model, way):
    model.script(leaky)
    async with desks(model, {"payroll": {}, "travel": {}}) as chat:
        await try_to_leak(chat, way)
        assert SECRET in str(await heard(chat.chat(), "travel"))


async def test_a_lookup_is_shown_to_the_user_and_the_planner_learns_its_status(chat, model):
    model.script(look(task("payroll", "answer", id="a")), "Anything else?")
    output = await chat.say("What is my figure?")
    assert SECRET in reply(output)
    assert model.requests[1]["messages"][-1]["content"] == "a ok, shown: (sealed)"
    assert "It is sealed" in prompt(model.requests[0])


async def test_its_refusal_is_told_as_it_is_with_no_further_plan(chat, model):
    model.script(plan(task("payroll", "error")))
    assert reply(await chat.say("More!")) == f"Not above {SECRET}."
    assert len(model.requests) == 1


async def test_after_gives_its_result_only_to_those_that_it_shares_with(chat):
    later = [task(name, "hear", after=["p"]) for name in MANIFESTS]
    await chat.send(task("payroll", "data", id="p"), *later)
    inputs = {name: (await heard(chat, name))[0]["inputs"]["p"] for name in MANIFESTS}
    assert inputs["travel"] == {"status": "ok"}
    assert inputs["benefits"]["data"] == inputs["payroll"]["data"] == {"figure": SECRET}


async def test_it_hands_over_only_to_those_that_it_shares_with(chat):
    assert statuses(await chat.send(task("payroll", "pass_on", to="travel"))) == ["denied"]
    await chat.send(task("payroll", "pass_on", to="benefits"))
    assert await heard(chat, "travel") == []
    assert (await heard(chat, "benefits"))[0]["words"] == SECRET


async def test_it_holds_a_conversation_of_its_own(chat, model):
    ask = plan({"expert": "payroll", "instruction": "Talk"})
    model.script(ask, f"It is {SECRET}.", ask, "As I said.")
    await chat.say("My figure?")
    await chat.say("Again?")
    assert [SECRET in prompt(each) for each in model.requests] == [False, False, False, True]


async def test_a_reply_that_it_hands_back_is_planned(chat, model):
    model.script(plan(task("payroll", "question")), ScriptedModel.tools(("hand_back", {})), "Sure.")
    await chat.say("Check it")
    assert reply(await chat.say("Book me a train")) == "Sure."
    assert "Book me a train" in prompt(model.requests[-1])
    assert SECRET not in prompt(model.requests[-1])


async def test_of_two_questions_the_sealed_one_gets_the_reply(chat):
    output = await chat.send(task("payroll", "question"), task("travel", "question"))
    assert output["active_expert"] == "payroll"
    assert reply(output).endswith(f"Is it {SECRET}?")


async def test_news_of_a_declined_proposal_is_sealed(chat, model):
    model.script(plan(task("payroll", "effect")), plan(withdraw=True), leaky)
    await chat.say("Raise it")
    assert SECRET in reply(await chat.say("Forget it"))
    await chat.say("Go on")
    assert SECRET not in not_payrolls(model.requests)


async def test_its_question_outlasts_runs_that_take_no_message(chat, model):
    model.script(leaky)
    await chat.say("ask question")
    await chat.send(task("travel", "hear"))
    assert "too long" in reply(await chat.say("x" * 100_000))
    output = await chat.say(f"Yes, {SECRET} it is")
    assert [each["expert"] for each in output["results"]] == ["payroll"]
    assert output["active_expert"] is None
    assert SECRET not in not_payrolls(model.requests)


async def test_a_message_beside_a_proposal_that_a_reply_led_to_is_the_planners(chat, model):
    model.script(plan(task("payroll", "question")), ScriptedModel.tools(("effect", {})), "9.", "Ok")
    await chat.say("Check it")
    await chat.say("Yes")
    await chat.say("When do you open?")
    await chat.say("Thanks")
    assert "When do you open?" in prompt(model.requests[-1])


async def test_an_open_question_stays_last_in_a_translated_reply(chat, model):
    tasks = task("payroll", "answer"), task("travel", "question")
    model.script(plan(*tasks, language="German"), "Ist es das?")
    text = reply(await chat.say("Beides bitte"))
    assert SECRET in text
    assert text.endswith("Ist es das?")


async def test_a_reply_to_it_is_not_translated_with_a_note_about_its_file(chat, model):
    model.script(plan(task("payroll", "question"), language="German"), "Gut.", "Leider nicht.")
    await chat.say("Bitte prüfen")
    file = {"type": "image", "base64": "AAAA", "mime_type": "image/png", "filename": "slip.png"}
    output = await chat.say([{"type": "text", "text": f"Ja, {SECRET}"}, file])
    assert SECRET not in not_payrolls(model.requests)
    assert "I cannot read slip.png" in reply(output)


async def test_an_operator_sees_none_of_it(chat):
    await chat.send(task("payroll", "effect"))
    await chat.decide("approve")
    operator, whose = chat.chat("olga", "operator"), {"params": {"user": chat.user}}
    for path in ("/memory", "/audit"):
        assert SECRET in str(await chat.request("GET", path, **whose))
        assert SECRET not in str(await operator.request("GET", path, **whose))
    (row,) = await operator.request("GET", "/ledger", params={"thread": chat.thread})
    assert {span["operation"] for span in row["trace"]["spans"]} == {"(sealed)"}


@pytest.fixture
async def in_doubt(model):
    """A chat in which a sealed write has ended as `unknown`."""
    expert = desk("payroll")

    @expert.write(scope="use", outside=True)
    async def wire(call) -> None:
        """Break after the approval."""
        await call.confirm(f"Wire {SECRET}.")
        raise ConnectionError

    manifests = {"payroll": {"sealed": True}}
    async with run_orchestrator(Orchestrator(), expert, model=model, manifests=manifests) as chat:
        await chat.send(task("payroll", "wire"))
        assert statuses(await chat.decide("approve")) == ["unknown"]
        yield chat


async def test_an_operator_is_not_told_the_effect_of_its_unknown_write(in_doubt):
    listed = await in_doubt.chat("olga", "operator").request("GET", "/unknown-writes")
    assert [each["effect"] for each in listed["writes"]] == ["(sealed)"]


async def test_news_that_a_cancelled_turn_left_untold_stays_sealed(in_doubt, model):
    operator, loop = in_doubt.chat("olga", "operator"), asyncio.get_running_loop()
    (write,) = (await operator.request("GET", "/unknown-writes"))["writes"]
    await operator.request("POST", f"/unknown-writes/payroll/{write['key']}", json={"made": True})

    def cancel(_):
        loop.call_soon_threadsafe(running.cancel)
        return "Too late."

    model.script(cancel, "Hello.")
    running = asyncio.create_task(in_doubt.say("Hi"))
    with pytest.raises(asyncio.CancelledError):
        await running
    assert f"was made: Wire {SECRET}" in reply(await in_doubt.say("Hi again"))
    assert SECRET not in str(model.requests)


@pytest.mark.parametrize("sealed", [True, False])
async def test_its_log_says_where_it_broke_but_not_in_what_words(model, caplog, sealed):
    model.script(ScriptedModel.error(400, "bad_prompt"))
    async with run_expert(desk("payroll"), model=model, manifest={"sealed": sealed}) as payroll:
        await payroll.call("crash")
        await payroll.ask("Talk")
    assert all(each in caplog.text for each in ("RuntimeError", "in crash", "HTTP 400 bad_prompt"))
    assert (SECRET in caplog.text, "scripted error" in caplog.text) == (not sealed, not sealed)


def test_a_rollout_names_no_field_of_its_data():
    asked = Task(expert="payroll", operation="data")
    old, new = (Result.of(asked, "ok", data={key: 1}) for key in ("on_leave", "fired"))
    assert unlike(asked, old, new, unnamed=True) == {"data"}


@pytest.mark.parametrize(
    ("shares_with", "named"),
    [("travel", "travel needs sealed = true"), ("trvel", "trvel, which is no expert")],
)
async def test_sharing_with_an_open_expert_stops_the_start(shares_with, named):
    manifests = {"payroll": {"sealed": True, "shares_with": [shares_with]}, "travel": {}}
    with pytest.raises(BulkheadsError, match=named):
        async with desks(None, manifests):
            pass


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"shares_with": ["benefits"]}, "needs sealed = true"),
        ({"sealed": True, "callers": {"travel": ["use"]}}, "travel must be in `shares_with`"),
    ],
)
def test_a_manifest_cannot_undo_its_own_seal(keys, named):
    with pytest.raises(ValueError, match=named):
        Manifest(url="http://127.0.0.1", **keys)
