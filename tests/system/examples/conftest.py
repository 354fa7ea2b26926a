"""One live fleet for every example: the orders expert, and the example experts as they are."""

import pytest

from bulkheads_tools.local.process import free_ports
from tests.fleets import ROOT, make_workspace, running
from tests.system.examples.mcp_notes import notes_server

EXPERTS = {"tables": "wrapped_graph", "mail": "wrapped_agent", "notes": "mcp_expert"}
SCOPES = {"tables": ["tables:use"], "mail": ["mail:use"], "notes": ["notes:read", "notes:write"]}
EDGES = '[callers]\nconcierge = ["orders:read"]\nassistant = ["orders:read", "orders:write"]'


@pytest.fixture(scope="package")
def fleet(tmp_path_factory, model_server):
    workspace = make_workspace(
        tmp_path_factory.mktemp("examples"),
        shop=["orders"],
        experts={name: ROOT / f"examples/{file}.py" for name, file in EXPERTS.items()},
        manifests={name: f"[roles]\ncustomer = {scopes}" for name, scopes in SCOPES.items()},
    )
    orders = workspace / "deploy/experts/orders.toml"
    orders.write_text(orders.read_text().replace("[callers]", EDGES))
    port = free_ports(1)
    extra = {"mail": model_server.env, "notes": {"NOTES_MCP_URL": f"http://127.0.0.1:{port}/mcp"}}
    with notes_server(port), running(workspace, extra=extra) as fleet:
        yield fleet
