"""The quick tier's tests of outside writes that touch the database, again on a real Postgres."""

import pytest

from bulkheads.testing import run_expert
from tests.system.promises import hats
from tests.unit.promises.test_outside_writes import (  # noqa: F401 - pytest collects them here
    test_a_repeat_of_an_unknown_write_warns_even_if_it_was_proposed_before,
    test_a_write_is_on_record_as_done_though_its_author_rolls_back,
    test_it_calls_the_api_and_then_records_the_result_in_its_own_table,
    test_nothing_is_recorded_when_the_other_system_says_no,
)


@pytest.fixture
async def expert(postgres, request):
    user = f"{request.node.name} on Postgres"  # `hats` counts its calls for each user in a process
    async with run_expert(hats.expert, user=user, database_url=postgres) as harness:
        await harness.call("set_price", dollars=2)
        yield harness


async def test_a_result_that_cannot_be_recorded_is_unknown_and_not_refused(expert):
    assert (await expert.write("ship", then="NUL")).status == "unknown"
