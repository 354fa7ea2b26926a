"""A side that does the job wrongly must not get a time."""

from types import SimpleNamespace

import pytest

from benchmarks.rivals.__main__ import Side, check_writes
from benchmarks.rivals.sides import Reply


@pytest.mark.parametrize(
    ("writes", "fault"),
    [
        ([], "Written: "),
        ([("R-1", 11.0), ("R-1", 12.0)], "Written: "),
        ([("R-1", 9.0)], "before their approval"),
    ],
)
def test_a_write_that_is_lost_doubled_or_early_fails_the_run(writes, fault):
    fleet = SimpleNamespace(writes=lambda: writes)
    with pytest.raises(AssertionError, match=fault):
        check_writes(fleet, Side(fleet, None, approved_at={"R-1": 10.0}))


@pytest.mark.parametrize(
    ("cell", "fault"), [("three", "is wrong"), ("an approved write", "No approval")]
)
async def test_a_wrong_answer_or_a_missing_approval_fails_the_run(cell, fault):
    async def say(conversation, words):
        return Reply("Done.")

    way = SimpleNamespace(sign_in=lambda _: None, say=say)
    with pytest.raises(AssertionError, match=fault):
        await Side(None, way).request(cell)
