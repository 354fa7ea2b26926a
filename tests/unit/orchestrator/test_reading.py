"""Plans as models write them."""

import json
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from bulkheads import Call, Expert, Orchestrator
from bulkheads.contract import Operation
from bulkheads.orchestrator.planning.arguments import checked
from bulkheads.orchestrator.planning.schema import BadPlan
from bulkheads.testing import ScriptedModel, run_orchestrator
from tests.fleets import pending, reply, statuses, task
from tests.unit.orchestrator.conftest import till_fleet
from tests.unit.orchestrator.talk import add, look, plan, prompt

VISIT = task("alpha", "visit")


class Box(BaseModel):
    width: int = 1


class Arguments(BaseModel):
    ids: list[str] = []
    size: Literal["small", "large"] = "small"
    note: str | None = "none"
    box: Box | None = None
    count: int = 1


def operation(parameters):
    return Operation(name="f", description="", kind="read", scope="s", parameters=parameters)


@pytest.mark.parametrize(
    ("given", "tidied"),
    [
        ({"count": None, "note": None}, {"note": None}),
        ({"ids": '["7", 8]', "count": "3"}, {"ids": ["7", "8"], "count": 3}),
        ({"box": '{"width": null}', "size": "Large"}, {"box": {}, "size": "large"}),
        ({"note": "[1]"}, {"note": "[1]"}),
    ],
)
def test_harmless_slips_are_tidied(given, tidied):
    assert checked(operation(Arguments.model_json_schema()), given) == tidied


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"ids": "7, 8"}, "ids: '7, 8' is not of type 'array'"),
        ({"size": "huge"}, "size: 'huge' is not one of"),
        ({"colour": "red"}, "no argument 'colour'"),
    ],
)
def test_other_faults_are_named(given, why):
    with pytest.raises(BadPlan, match=why):
        checked(operation(Arguments.model_json_schema()), given)


@pytest.mark.parametrize(
    "field",
    [{"pattern": "^(a+)+$"}, {"$ref": "#/properties/a"}, {"type": "word"}, {"minLength": "x"}],
)
def test_an_experts_odd_schema_is_left_to_that_expert(field):
    given = {"a": "a" * 20 + "b"}
    assert checked(operation({"properties": {"a": field}}), given) == given


def test_a_schemas_reference_is_never_fetched(tmp_path):
    (tmp_path / "number.json").write_text('{"type": "number"}')
    field = {"$ref": (tmp_path / "number.json").as_uri()}
    assert checked(operation({"properties": {"a": field}}), {"a": "x"}) == {"a": "x"}


@pytest.mark.parametrize(
    "written",
    [
        plan(task("alpha", "add!", dollars="5", note=None)),
        plan(add(5) | {"arguments": '{"dollars": 5}', "instruction": None}, then="show"),
        ScriptedModel.tools(("plan", {"tasks": json.dumps([add(5)]), "reply": None})),
        {"tasks": [add(5)]},
        f"Here is the plan:\n```json\n{json.dumps({'tasks': [add(5)]})}\n```",
    ],
)
async def test_a_plan_is_understood_in_one_call_however_it_is_written(till, model, written):
    model.script(written)
    assert pending(await till.say("Add five"))[0]["description"] == "Add $5 at alpha"
    assert len(model.requests) == 1


async def test_calls_side_by_side_are_one_plan(till, model):
    model.script(
        model.tools(*[("plan", {"tasks": [task(at, "visit")]}) for at in ("alpha", "beta")])
    )
    assert reply(await till.say("Visit both")) == "Visit 0 at alpha.\n\nVisit 0 at beta."


@pytest.mark.parametrize(
    ("wrong", "why"),
    [
        (plan(task("alpha", "visit", number=[1])), "number: [1] is not of type 'integer'"),
        (ScriptedModel.tools(("visit", {})), "There is no tool 'visit'"),
        ("", "neither tasks nor a reply"),
    ],
)
async def test_a_bad_plan_goes_back_to_the_model_and_never_to_the_user(till, model, wrong, why):
    model.script(wrong, plan(VISIT))
    output = await till.say("Visit")
    assert (reply(output), statuses(output)) == ("Visit 0 at alpha.", ["ok"])
    assert why in model.requests[1]["messages"][-1]["content"]


async def test_an_argument_that_only_its_expert_can_fault_is_not_quoted_to_the_user(model):
    expert = Expert("post", "Finds parcels.")

    @expert.read(scope="post")
    async def find(call: Call, code: Annotated[str, Field(pattern="^P")]) -> str:
        """Find a parcel."""
        return code

    model.script(lambda _: plan(task("post", "find", code="x")))
    async with run_orchestrator(Orchestrator(), expert, model=model) as chat:
        assert "could not work out the details" in reply(await chat.say("Find it"))
    assert "should match pattern" in prompt(model.requests[1])


@pytest.mark.parametrize("format", ["json_object", "json_schema", "text"])
async def test_a_plan_can_be_asked_for_as_json(model, format):
    model.script({"tasks": [VISIT], "then": "plan"}, {"reply": "Done."})
    async with till_fleet(model, settings={"plan_format": format}) as chat:
        assert reply(await chat.say("Visit")) == "Done."
    last = model.requests[-1]
    assert ("tools" in last, last.get("response_format", {"type": "text"})["type"]) == (
        False,
        format,
    )
    assert [each["role"] for each in last["messages"]] == ["system", "user", "assistant", "user"]


async def test_a_result_too_long_for_the_prompt_leaves_the_others_whole(model):
    expert = Expert("texts", "Has texts.")

    @expert.read(scope="texts")
    async def read(call: Call, words: int) -> dict:
        """Read a text."""
        return {"text": "word " * words + "end"}

    model.script(look(*(task("texts", "read", words=n) for n in (9_000, 9_001, 9_002, 900))), "Ok.")
    async with run_orchestrator(Orchestrator(), expert, model=model) as chat:
        await chat.say("Read them")
    results = model.requests[1]["messages"][-1]["content"]
    assert (results.count("[cut]"), results[-4:], len(results) < 32_010) == (3, "end}", True)
