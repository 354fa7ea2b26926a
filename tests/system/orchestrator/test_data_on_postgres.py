"""The quick tier's tests of what is saved and what is not, again on a real Postgres."""

import pytest

from tests.fleets import POOLER
from tests.postgres import new_database
from tests.unit.expert.test_transactions import *  # noqa: F403 - pytest collects them here
from tests.unit.pending.test_many import *  # noqa: F403
from tests.unit.promises.test_stored_truth import *  # noqa: F403


@pytest.fixture
def database_url(postgres):
    return postgres


@pytest.fixture
def experts_database_url(request):
    return new_database(POOLER or request.getfixturevalue("own_postgres"))
