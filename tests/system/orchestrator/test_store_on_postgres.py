"""The quick tier's tests of an expert's store, again on a real Postgres."""

import pytest

from tests.unit.adopting.test_store import *  # noqa: F403 - pytest collects them here


@pytest.fixture
def database_url(postgres):
    return postgres
