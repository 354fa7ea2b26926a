"""What the planner is shown of the experts."""

import pytest

from benchmarks import workload
from bulkheads.contract import Operation
from bulkheads.models.signatures import signature
from bulkheads.orchestrator.planning.briefing import Briefing
from bulkheads.orchestrator.planning.shortlist import choose


def operation(kind="read", **properties):
    schema = {"properties": properties, "required": ["a"], "$defs": {"Loop": {"$ref": "#/Loop"}}}
    return Operation(name="f", description="Does\nit.", kind=kind, scope="s", parameters=schema)


@pytest.mark.parametrize(
    ("schema", "shown"),
    [
        ({"type": "string"}, "a"),
        ({"enum": ["up", "down"]}, "a:up|down"),
        ({"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]}, "a:date"),
        ({"type": ["integer", "null"]}, "a:integer"),
        ({"oneOf": [{"type": "number"}, {"const": "all"}]}, "a:number|all"),
        (
            {"type": "array", "items": {"properties": {"b": {"type": "boolean"}}}},
            "a:[{b?:boolean}]",
        ),
        ({"type": "array", "items": True}, "a:[any]"),
        ({"$ref": "#/$defs/Loop"}, "a:any"),
        (True, "a:any"),
    ],
)
def test_any_json_schema_fits_on_one_line(schema, shown):
    assert signature(operation(a=schema), likeliest=True) == f"f({shown}) Does it."


def test_arguments_are_explained_where_a_mistake_is_likely_or_costly():
    fields = {name: {"type": "string", "description": f"In {name}."} for name in "ab"}
    assert signature(operation(**fields)) == "f(a,b?) Does it."
    assert signature(operation(**fields), likeliest=True) == "f(a,b?) Does it. a: In a."
    assert signature(operation("write", **fields)) == "f!(a,b?) Does it. a: In a. b: In b."


def described(request, cards, most):
    return Briefing(cards, choose(request, cards, most, [])).experts()


def test_each_clause_gets_its_operation_explained_among_sixty():
    shown = described(workload.request(workload.NEEDS), workload.cards(60), 20)
    explained = {line.split("(")[0] for line in shown.splitlines() if "record_id:" in line}
    assert {need.tool for need in workload.NEEDS} <= explained
    assert len(explained) <= 5


def test_every_expert_is_described_however_few_signatures_fit():
    shown = described("Where is parcel P-1?", workload.cards(60), 1)
    assert all(description in shown for description in workload.DESCRIPTIONS.values())
    assert [shown.count(f"({n} operations are not shown)") for n in (20, 19)] == [2, 1]


def test_an_expert_that_takes_only_instructions_shows_no_signature():
    shipping, *others = workload.cards(6)
    shown = Briefing([shipping.model_copy(update={"instructions_only": True}), *others]).experts()
    assert "get_parcel" not in shown
    assert all(each.name in shown for card in others for each in card.operations)


def test_guidance_is_capped_whatever_a_card_holds():
    card = workload.cards(6)[0].model_copy(update={"guidance": "Mind. " * 1_000})
    assert 100 < Briefing([card]).experts().count("Mind.") <= 200
