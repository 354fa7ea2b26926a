"""A write's idempotency key hashes what its arguments mean."""

import itertools
from datetime import date
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr

from bulkheads import Call, Expert, Result, Task
from bulkheads.contract import fingerprint
from bulkheads.storage.tables import WriteRecord
from bulkheads.testing import FakeExpert, run_expert


class Box(BaseModel):
    width: float = 1
    labels: list[str] = Field(default_factory=list)


SIZES, CLOCK = {"S": "small", "L": "large"}, itertools.count()
post = Expert("post", "Sends parcels abroad.")


@post.write(scope="post")
async def send(
    call: Call,
    count: int = 1,
    worth: Decimal = Decimal(0),
    day: date | None = None,
    box: Box | None = None,
    flags: frozenset[int] = frozenset(),
    pin: SecretStr | None = None,
    size: Annotated[str, AfterValidator(SIZES.__getitem__)] = "S",
    hours: Annotated[int, AfterValidator(lambda hours: hours + next(CLOCK))] = 0,
) -> str:
    """Send parcels."""
    await call.confirm("Send")
    return "Sent."


@pytest.fixture
async def expert():
    async with run_expert(post) as harness:
        yield harness


async def ask(expert, arguments):
    return await expert.send(
        Task(expert="post", operation="send", arguments=arguments, request_key="r")
    )


async def key(expert, arguments):
    return (await ask(expert, arguments)).proposals[0].key


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({}, {"count": 1}, True),
        ({}, {"count": "1", "day": None}, True),
        ({"count": 2.0}, {"count": "2"}, True),
        ({"worth": 1.5}, {"worth": "1.50"}, True),
        ({"box": {}}, {"box": {"width": "1.0", "labels": []}}, True),
        ({"flags": [0, 8]}, {"flags": [8, 0, 8]}, True),
        ({"hours": 1}, {"hours": 1}, True),
        ({}, {"count": 2}, False),
        ({"box": {"labels": ["a", "b"]}}, {"box": {"labels": ["b", "a"]}}, False),
        ({"pin": "1234"}, {"pin": "4321"}, False),
    ],
)
async def test_two_spellings_share_a_key_if_they_mean_the_same(expert, one, other, same):
    assert (await key(expert, one) == await key(expert, other)) is same


async def test_an_operation_with_only_a_schema_also_ignores_its_defaults():
    async with run_expert(FakeExpert(post.card, send="Sent.")) as expert:
        keys = [await key(expert, each) for each in ({}, {"count": 1}, {"count": 2})]
    assert keys[0] == keys[1] != keys[2]


async def test_an_old_write_whose_arguments_are_no_longer_valid_stops_no_new_one(
    expert, monkeypatch
):
    await expert.write("send", size="L")
    monkeypatch.delitem(SIZES, "L")
    assert (await ask(expert, {})).status == "needs_approval"


async def test_two_approved_spellings_are_one_write_with_one_answer(expert):
    proposals = [(await ask(expert, each)).proposals[0] for each in ({}, {"count": "1"})]
    assert [(await expert.apply(each)).answer for each in proposals] == ["Sent."] * 2


@pytest.mark.parametrize("after_a_void_try", [False, True])
@pytest.mark.parametrize(
    ("recorded", "retry"),
    [({"count": "1"}, {"count": "1"}), ({"count": "1"}, {}), ({"count": 5}, {"count": "1"})],
    ids=["as it was sent", "spelt otherwise", "edited before it was approved"],
)
async def test_a_key_of_format_version_1_is_found(expert, recorded, retry, after_a_void_try):
    stored = fingerprint("demo", "r", "send", {"count": "1"}, (0, 1))
    result = Result(expert="post", status="ok", answer="Sent long ago.").model_dump(mode="json")
    row = {"user_id": "demo", "revision": "old", "result": result}
    async with expert.database.write() as db:
        if after_a_void_try:
            db.add(WriteRecord(key=stored, state="void", **row))
            stored = fingerprint(stored)
        db.add(WriteRecord(key=stored, state="done", operation="send", arguments=recorded, **row))
    assert (await ask(expert, retry)).answer == "Sent long ago."
