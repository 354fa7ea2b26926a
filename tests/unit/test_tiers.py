"""A test of the quick tier, such as these, cannot start a server."""

import subprocess

import pytest

from bulkheads_tools.local.process import free_ports
from tests.fleets import Fleet, make_workspace


@pytest.fixture
def fleet(tmp_path):
    fleet = Fleet(make_workspace(tmp_path, shop=()), runtime="dev")
    yield fleet
    fleet.discard()


def refused():
    return pytest.raises(pytest.fail.Exception, match="belongs in tests/system")


def test_a_fleet_is_refused_in_process_and_through_the_command(fleet):
    with refused():
        fleet.up(port=free_ports(1))
    with refused():
        fleet.cli("up", "--detach", "--port", free_ports(1))
    assert fleet.processes() == {}


@pytest.mark.parametrize("program", ["initdb", "postgres", "redis-server", "chromium"])
def test_a_database_or_a_browser_is_refused(program, tmp_path):
    with refused():
        subprocess.run([tmp_path / program, "--version"])
