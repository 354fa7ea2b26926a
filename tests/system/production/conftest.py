import pytest

from bulkheads_tools.local.accounts import Accounts
from tests.fleets import Fleet, need


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """A Postgres and a Redis: `postgres` and `redis` are their administrators' URLs."""
    need("initdb", "redis-server")
    fleet, accounts = Fleet(tmp_path_factory.mktemp("servers"), runtime="dev"), Accounts()
    try:
        accounts.open_servers(fleet.settings)
        yield accounts
    finally:
        fleet.discard()
