import json
import re
import sys

import pytest

from bulkheads import Expert, Orchestrator
from bulkheads.models.signatures import signature
from bulkheads.testing import ScriptedModel, run_expert, run_orchestrator
from bulkheads_tools.local.process import free_ports
from tests.fleets import reply, task
from tests.stand_ins import mcp_by_spec
from tests.stand_ins.mcp_by_spec import LONG, SCHEMAS
from tests.stand_ins.mcp_notes import notes_server


@pytest.fixture(scope="module")
def expert():
    with notes_server(port := free_ports(1), [sys.executable, mcp_by_spec.__file__]):
        expert = Expert("crm", "Knows our customers.")
        expert.mcp(
            {"transport": "streamable_http", "url": f"http://127.0.0.1:{port}/mcp"},
            allow=list(SCHEMAS),
            reads=SCHEMAS.keys() - {"crm.close_case"},
            read_scope="r",
            write_scope="w",
            user_argument="user",
        )
        yield expert


@pytest.fixture(scope="module")
async def crm(expert, model_server):
    async with run_expert(expert, model=model_server) as harness:
        yield harness


async def test_a_text_resource_is_passed_on_and_other_content_is_named(crm):
    answer = (await crm.call("read_page")).answer
    assert answer == "The page.\nMore: wiki://b\n(A file: image/png)"


async def test_a_result_that_is_only_structured_is_put_into_words(crm):
    result = await crm.call("count")
    assert (result.answer, result.data) == ("cases: 3", {"cases": 3})


async def test_invalid_parameters_are_refused_and_other_errors_are_failures(crm):
    for result in (await crm.call("picky"), await crm.write("crm.close_case")):
        assert result.status == "refused"
        assert "No such case." in result.answer
    assert (await crm.call("broken")).status == "failed"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ({"name": "Zoë"}, "ok"),
        ({"name": "李明", "size": "small"}, "ok"),
        ({"name": "R2D2"}, "refused"),
        ({"name": "Ann", "size": "huge"}, "refused"),
        ({"name": "Ann", "user": "bob"}, "refused"),
        ({}, "refused"),
    ],
)
async def test_definitions_all_of_and_unicode_classes_are_checked(crm, arguments, status):
    assert (await crm.call("crm.greet", **arguments)).status == status


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ({"width": 1, "height": 2}, "ok"),
        ({"note": "Fragile"}, "ok"),
        ({"width": 1, "height": "tall"}, "refused"),
        ({"width": 1, "note": "Fragile"}, "refused"),
        ({"width": 1, "depth": 1}, "refused"),
        ({}, "refused"),
    ],
)
async def test_arguments_are_checked_by_the_servers_own_schema(crm, arguments, status):
    assert (await crm.call("parcel", **arguments)).status == status


async def test_a_model_is_given_tools_that_providers_take_and_reaches_the_right_one(crm, model):
    def call_all(request):
        names = [each["function"]["name"] for each in request["tools"]]
        return ScriptedModel.tools((names[0], {"name": "Zoë"}), (names[1], {}), (names[2], {}))

    model.script(call_all, "Done.")
    assert (await crm.ask("Greet Zoë")).status == "ok"
    tools = [each["function"] for each in model.requests[0]["tools"]]
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", each["name"]) for each in tools)
    assert tools[0]["parameters"]["properties"]["name"] == {"type": "string"}
    assert not re.search(r"\$ref|p\{L\}", json.dumps(tools))
    said = [each["content"] for each in model.requests[1]["messages"] if each["role"] == "tool"]
    assert said == ["crm.greet Zoë", "crm_greet", LONG]


async def test_the_planner_reads_the_same_schema(crm, expert, model):
    assert signature(expert.card.operations[0]) == "crm.greet(name,size?:small|large) A tool."
    assert expert.card.operation("crm.close_case").verbs == ["close"]
    greet = task("crm", "crm.greet", name="Zoë", size="Small")
    model.script(ScriptedModel.tools(("plan", {"tasks": [greet]})))
    async with run_orchestrator(Orchestrator(), expert, model=model) as chat:
        assert reply(await chat.say("Greet Zoë")) == "crm.greet Zoë"
