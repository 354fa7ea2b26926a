"""The quick tier's tests of what is saved and what is not, again on a real Postgres."""

import pytest

from tests.unit.expert.test_transactions import *  # noqa: F403 - pytest collects them here


@pytest.fixture
def database_url(postgres):
    return postgres
