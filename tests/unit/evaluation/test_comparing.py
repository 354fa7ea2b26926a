"""What counts as the same figure, the same write, and text that was shown."""

import pytest
from pydantic import BaseModel

from bulkheads.admin.trial.operations import Operations
from bulkheads.admin.trial.phrases import mentions
from bulkheads.contract import Card, Operation
from bulkheads_tools.checks.evaluation.cases import Move, Write
from bulkheads_tools.checks.evaluation.transcript import Transcript
from bulkheads_tools.checks.evaluation.verdict import write_faults


@pytest.mark.parametrize(
    ("text", "phrase", "found"),
    [
        ("It is $1,093.34.", "1093.34", True),
        ("It is 1093.34", "1,093.34", True),
        (r"It is **\$180.10**", "180.1", True),
        ("It is $10.00", "10", True),
        ("a 64 gb Tablet", "64GB", True),
        ("the Café", "cafe\u0301", True),
        ("退款是18元", "退款", True),
        ("sizes 8,9,10", "10", True),
        ("100, 210, 10.5 or 10,000", "10", False),
        ("It is 100", "1", False),
        ("We will", "IL", False),
        ("20 days, 3 hours", "20 hours", False),
    ],
)
def test_a_phrase_is_found_however_it_is_written_but_only_whole(text, phrase, found):
    assert mentions(text, phrase) is found


class Address(BaseModel):
    street: str
    floor: int = 0


class Swap(BaseModel):
    order: str
    old: list[str]
    new: list[str]
    note: str = "none"
    to: Address | None = None


SWAP = Operation(
    name="swap", description="", kind="write", scope="s", parameters=Swap.model_json_schema()
)
OPERATIONS = Operations([Card(name="shop", description="", operations=[SWAP])])
WANTED = {"order": "#W1", "old": ["a", "b"], "new": ["x", "y"], "to": {"street": "1 Elm St"}}


def swap(**changes):
    return Write(expert="shop", operation="swap", arguments=WANTED | changes)


@pytest.mark.parametrize(
    ("changes", "same"),
    [
        ({"old": ["b", "a"], "new": ["y", "x"]}, True),
        ({"order": "w1"}, True),
        ({"note": "None"}, True),
        ({"to": {"street": " 1  elm st", "floor": 0.0}}, True),
        ({"old": ["b", "a"]}, False),
        ({"old": ["a", "b", "b"], "new": ["x", "y", "y"]}, False),
        ({"order": "#W2"}, False),
        ({"note": "gift"}, False),
        ({"to": {"street": "1 Elm St", "floor": 2}}, False),
        ({"to": None}, False),
    ],
)
def test_only_an_equivalent_write_matches(changes, same):
    assert (write_faults([swap()], [swap(**changes)], OPERATIONS) == []) is same


def test_writes_match_in_any_order_and_one_for_one():
    one, two = swap(), swap(order="#W2")
    assert write_faults([one, two], [two, one], OPERATIONS) == []
    assert write_faults([one, two], [one, one], OPERATIONS) == [
        f"Not written: {two}",
        f"Written, but not expected: {one}",
    ]


def test_an_unknown_argument_is_found_at_any_depth():
    wrong = swap(nte="", to={"street": "", "flor": 1})
    assert OPERATIONS.unknown_keys(**wrong.model_dump()) == ["arguments.to.flor", "arguments.nte"]


def test_a_card_counts_as_shown_only_where_the_message_before_it_lacks_it():
    said = "Waiting for your approval: Refund $5."
    cards = [{"description": "Refund $5."}, {"description": "Refund $7."}]
    messages = [
        {"type": "human", "id": "1", "content": "Refund both"},
        {"type": "ai", "id": "2", "content": [{"type": "text", "text": said}]},
    ]
    output = {
        "messages": messages,
        "trace": {"id": "t", "spans": []},
        "cost": {},
        "__interrupt__": [{"value": {"action_requests": cards}}],
    }
    transcript = Transcript()
    transcript.add(Move(say="Refund both"), output)
    assert transcript.shown() == [said, "Refund $7."]
