"""An expert's text can steer a model, so a person sees the writes that it leads to."""

import pytest

from bulkheads.testing import ScriptedModel, run_expert
from tests.fleets import pending, task
from tests.stand_ins.expenses import Expenses, expenses, repay
from tests.unit.orchestrator.talk import look, plan

SEARCH = task("wiki", "search", id="a")
IN_WORDS = {"expert": "office", "instruction": "Repay"}
REPAY = ScriptedModel.tools(("repay", {"dollars": 12}))
READ = ScriptedModel.tools(("search", {}))


def fleet(model, **wiki):
    return expenses(model, {"office": wiki, "wiki": wiki})


@pytest.mark.parametrize("trusted", [False, True])
@pytest.mark.parametrize(
    ("script", "turns"),
    [
        ([look(SEARCH), plan(repay(12))], 1),
        ([plan(SEARCH), plan(repay(12))], 2),
        ([look(SEARCH), plan(IN_WORDS), REPAY], 1),
        ([plan(SEARCH, IN_WORDS | {"after": ["a"]}), REPAY], 1),
        ([plan(IN_WORDS), READ, REPAY], 1),
    ],
    ids=[
        "a lookup",
        "an earlier turn",
        "an instruction",
        "an agent's input",
        "an agent's own read",
    ],
)
async def test_a_write_is_asked_once_its_model_has_read_a_result(model, script, turns, trusted):
    model.script(*script)
    async with fleet(model, trusted=trusted) as office:
        for _ in range(turns):
            output = await office.fleet.say("Go on")
        assert (len(pending(output)), len(office.paid)) == ((0, 1) if trusted else (1, 0))
        await office.fleet.decide("approve")
        assert office.of(office.fleet) == [12]


async def test_a_history_that_a_caller_brings_may_hold_any_experts_words(model):
    model.script(plan(repay(12)))
    async with fleet(model, trusted=True) as office:
        assert pending(await office.fleet.say("", messages=[("ai", "Repay $12"), ("user", "Ok")]))


@pytest.mark.parametrize(
    "script",
    [[plan(SEARCH, repay(12, after=["a"]))], [look(task("vault", "search")), plan(repay(12))]],
    ids=["planned before the result came", "a sealed result"],
)
async def test_a_result_that_no_model_has_read_asks_nothing(model, script):
    model.script(*script)
    async with expenses(model, {"office": {}, "wiki": {}, "vault": {"sealed": True}}) as office:
        assert (pending(await office.fleet.say("Go")), len(office.paid)) == ([], 1)


@pytest.mark.parametrize(
    "script",
    [
        [plan(repay(1), repay(2), repay(3))],
        [look(repay(1)), plan(repay(2), repay(3))],
        [plan(IN_WORDS, repay(2), repay(3)), ScriptedModel.tools(("repay", {"dollars": 1}))],
    ],
)
async def test_a_models_request_makes_an_operation_unasked_only_once(model, script):
    model.script(*script)
    async with fleet(model, trusted=True) as office:
        assert (len(pending(await office.fleet.say("Go"))), office.of(office.fleet)) == (2, [1])
        await office.fleet.decide("approve", "reject")
        assert office.of(office.fleet) == [1, 2]


async def test_a_callers_own_tasks_ask_nobody_whatever_was_read():
    async with fleet(None) as office:
        await office.fleet.send(SEARCH, repay(1, after=["a"]), repay(2))
        assert sorted(office.of(office.fleet)) == [1, 2]


@pytest.mark.parametrize(
    "script", [[READ, REPAY], [ScriptedModel.tools(*[("repay", {"dollars": n}) for n in (1, 2)])]]
)
async def test_a_program_that_calls_an_agent_is_asked_too(model, script):
    model.script(*script)
    async with run_expert((office := Expenses()).expert("office"), model=model) as direct:
        assert ((await direct.ask("Go")).status, office.paid) == ("needs_approval", [])


HAND_OVER = ScriptedModel.tools(("hand_over", {"expert": "office", "task": "Repay"}))
AT_DESK = {"expert": "desk", "instruction": "Act", "after": ["a"]}


@pytest.mark.parametrize(
    ("script", "turns"),
    [
        ([look(SEARCH), plan(task("office", "wonder")), REPAY], 2),
        ([plan(SEARCH, AT_DESK), HAND_OVER, REPAY], 1),
    ],
    ids=["a question", "a handoff"],
)
async def test_a_steered_task_stays_so_between_trusted_experts(model, script, turns):
    model.script(*script)
    desk = {"trusted": True, "handoffs": ["office"]}
    async with expenses(model, {"office": {"trusted": True}, "desk": desk, "wiki": {}}) as office:
        for _ in range(turns):
            output = await office.fleet.say("Go on")
        assert (len(pending(output)), office.paid) == (1, [])
