"""The quick tier's tests of the record, again on a real Postgres."""

import pytest

from tests.unit.orchestrator.test_record import *  # noqa: F403 - pytest collects them here


@pytest.fixture
def database_url(postgres):
    return postgres
