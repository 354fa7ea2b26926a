"""The release's examples/, unchanged, pass the tests of today's, against today's library."""

import subprocess
import sys

import pytest

from tests.fleets import ROOT
from tests.system.examples.serving import EXPERTS, example_fleet, install_javascript

# Importing a test runs it here, with this module's fixtures.
from tests.system.examples.test_callers import (  # noqa: F401
    test_an_mcp_client_reads_as_its_user_and_cannot_write,
    test_another_graph_calls_an_expert_with_a_key_of_its_own,
    test_experts_are_tools_for_someones_own_agent,
    test_the_javascript_sdk_and_agent_chat_uis_hook_carry_approvals,
    test_the_plain_sdk_and_remote_graph_carry_approvals,
)
from tests.system.examples.test_experts import (  # noqa: F401
    test_a_wrapped_agents_reviews_are_approvals_and_its_calls_are_counted,
    test_a_wrapped_graph_asks_survives_a_kill_and_resumes_only_for_its_user,
    test_an_mcp_servers_tools_are_read_freely_and_written_after_approval,
)
from tests.system.examples.test_return_workflow import (  # noqa: F401
    test_the_command_shows_the_policy_and_returns_an_item_on_approval,
)
from tests.system.release.versions import revision_of


@pytest.fixture(scope="module")
def examples(release):
    return release / "examples"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, examples, model_server):
    with example_fleet(tmp_path_factory.mktemp("examples"), examples, model_server) as fleet:
        yield fleet


@pytest.fixture(scope="module")
def javascript(tmp_path_factory, examples):
    return install_javascript(tmp_path_factory.mktemp("javascript"), examples)


def test_the_clients_are_the_releases_and_their_library_is_todays(fleet, release):
    code = "import bulkheads as b, examples.return_workflow.graph as g\n"
    code += "print(b.__file__, g.__file__)"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=release, env=fleet.shell, text=True
    )
    assert (
        printed
        == f"{ROOT}/shared/bulkheads/__init__.py {release}/examples/return_workflow/graph.py\n"
    )


def test_the_experts_are_the_releases_and_their_library_is_todays(fleet, examples):
    for name, file in EXPERTS.items():
        folder = fleet.folder(name)
        assert (folder / f"src/{name}/expert.py").read_text() == (
            examples / f"{file}.py"
        ).read_text()
        running = fleet.health(fleet.urls()[name])["revision"]
        assert running == revision_of(name, folder, ROOT / "shared/bulkheads")
