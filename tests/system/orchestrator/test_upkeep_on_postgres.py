"""The quick tier's tests of retention and of the ledger's summary, again on a real Postgres."""

import pytest

from tests.unit.ledger.test_costs import (  # noqa: F401 - pytest collects them here
    test_a_sum_of_turns_with_and_without_prices_is_an_estimate,
    test_no_name_that_a_user_makes_up_keeps_a_turn_out,
    test_the_total_is_of_all_that_a_search_matches,
    test_turns_from_before_and_after_the_migration_are_summed,
)
from tests.unit.ledger.test_retention import (  # noqa: F401
    days,
    test_a_thread_keeps_its_owner_until_it_is_deleted_as_unused,
    test_a_write_whose_rows_are_gone_is_not_done_again,
    test_steady_use_keeps_every_table_at_one_size,
)
from tests.unit.ledger.test_turned_away import (  # noqa: F401
    test_replicas_add_their_counts_up,
)


@pytest.fixture
def database_url(postgres):
    return postgres
