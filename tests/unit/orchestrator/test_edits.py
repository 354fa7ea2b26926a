"""Edits from a form, whose values come as text and may be wrong."""

from typing import Any, Literal

import pytest
from pydantic import BaseModel, create_model

from bulkheads.orchestrator.planning.edits import as_meant
from tests.both_ways import BOTH_WAYS
from tests.fleets import pending, statuses, task
from tests.unit.orchestrator.talk import add, dollars, said

pytestmark = BOTH_WAYS


class Box(BaseModel):
    width: int


def edit(kind="edit", **arguments):
    return {"type": kind, "edited_action": {"args": arguments}}


@pytest.mark.parametrize(
    ("kind", "proposed", "typed", "meant"),
    [
        (list[str], ["a"], '["a", "b"]', ["a", "b"]),
        (int, 1, "2", 2),
        (int, "1", "2", 2),
        (float, 1.5, "2", 2),
        (bool, True, "false", False),
        (Literal[1, 2], 1, "2", 2),
        (Box, {"width": 1}, '{"width": 2}', {"width": 2}),
        (Box | None, {"width": 1}, "null", None),
        (str | None, None, "null", None),
        (int | str, 1, "2", 2),
        (Any, [1], "[2]", [2]),
        (list[int], [1], [2], [2]),
    ],
)
def test_text_is_read_as_the_value_that_the_schema_wants(kind, proposed, typed, meant):
    schema = create_model("Arguments", it=(kind, ...)).model_json_schema()
    read = as_meant({"it": typed}, {"it": proposed}, schema)["it"]
    assert (read, type(read)) == (meant, type(meant))


@pytest.mark.parametrize(
    ("kind", "proposed", "typed"),
    [
        *((str, "a", typed) for typed in ("12", "true", "null", '["a"]', '"a"')),
        (str | None, "a", "null"),
        (str | None, None, "12"),
        (str | None, None, '"a"'),
        (int | str, "a", "12"),
        (Any, "a", "[1]"),
        (list[int], [1], "[1"),
        (list[int], [1], "1"),
        (float, 1.5, "NaN"),
        (int, 1, "9" * 30),
        (list[str], ["a"], '["\\ud800"]'),
        pytest.param(list[Any], [], "[" * 5_000 + "]" * 5_000, id="deep"),
    ],
)
def test_other_text_stays_as_it_was_typed(kind, proposed, typed):
    schema = create_model("Arguments", it=(kind, ...)).model_json_schema()
    assert as_meant({"it": typed}, {"it": proposed}, schema) == {"it": typed}


def test_with_no_schema_the_proposed_value_decides():
    edited = {"calls": "[2]", "thread": "[2]", "new": "[2]"}
    assert as_meant(edited, {"calls": [1], "thread": "[1]"}, {}) == edited | {"calls": [2]}


async def test_a_list_that_was_edited_as_text_is_written(fresh_shop):
    chat = fresh_shop.chat()
    given = {"order_id": "#W1000002", "payment_method_id": "gift_card_1000001"}
    await chat.send(task("orders", "return_items", item_ids=["2000000201"], **given))
    done = await chat.decide(edit(item_ids='["2000000401"]', **given))
    assert statuses(done) == ["ok"]
    assert done["trace"]["spans"][-1]["task"]["arguments"]["item_ids"] == ["2000000401"]


async def test_the_experts_schema_types_an_argument_that_was_not_proposed(till):
    await till.send(task("alpha", "add"))
    (action,) = pending(await till.decide(edit("revise", dollars="7", note="7")))
    assert action["args"] == {"dollars": 7, "note": "7"}


async def test_each_refused_revision_leaves_its_approval_open_with_its_own_reason(till):
    await till.send(add(1), add(2), add(3))
    too_much, no_number = edit("revise", dollars="101"), edit("revise", dollars="many")
    again = await till.decide(too_much, "approve", no_number)
    first, last = pending(again)
    assert (first["args"], last["args"]) == ({"dollars": 1}, {"dollars": 3})
    reason = "The edit was not taken. At most $100 at a time."
    assert first["refused_edit"] == {"args": {"dollars": 101}, "reason": reason}
    assert "valid integer" in last["refused_edit"]["reason"]
    assert again["__interrupt__"][0]["value"]["error"].count("not taken") == 2
    assert await dollars(till) == 2

    again = await till.decide(edit("revise", dollars=5), edit(dollars="10"))
    assert "not taken" not in str(again["__interrupt__"])
    await till.decide("approve")
    assert await dollars(till) == 17


async def test_an_edit_that_is_too_large_is_not_kept_in_the_thread(till):
    await till.send(add(1))
    again = await till.decide(edit("revise", note="x" * 20_001))
    assert pending(again)[0]["refused_edit"]["args"] == {}
    assert "xxx" not in str([pending(again), said(again)])
