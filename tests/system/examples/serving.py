"""What a folder of examples needs in order to run."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from bulkheads_tools.local.process import free_ports
from tests.fleets import make_workspace, need, running
from tests.stand_ins.mcp_notes import notes_server

EXPERTS = {"tables": "wrapped_graph", "mail": "wrapped_agent", "notes": "mcp_expert"}
SCOPES = {"tables": ["tables:use"], "mail": ["mail:use"], "notes": ["notes:read", "notes:write"]}
EDITS = "user_tasks = true"
CALLERS = {
    "orders": """
concierge = ["orders:read"]
assistant = ["orders:read", "orders:write"]
return_workflow = ["orders:read", "orders:write"]""",
    "knowledge_base": """
return_workflow = ["knowledge_base:read"]""",
}


@contextmanager
def example_fleet(folder, examples, model):
    """The shop's experts that the examples call, and the example experts as they are."""
    workspace = make_workspace(
        folder,
        shop=list(CALLERS),
        experts={name: examples / f"{file}.py" for name, file in EXPERTS.items()},
        manifests={name: f"{EDITS}\n[roles]\ncustomer = {own}" for name, own in SCOPES.items()},
    )
    for name, added in CALLERS.items():
        manifest = workspace / f"deploy/experts/{name}.toml"
        head, _, callers = manifest.read_text().partition("[callers]")
        manifest.write_text(f"{head}\n[callers]{added}{callers}\n")
    port = free_ports(1)
    extra = {
        "mail": model.env,
        "notes": {"NOTES_MCP_URL": f"http://127.0.0.1:{port}/mcp"},
        "knowledge_base": {"BULKHEADS_EMBEDDINGS": "none"},
    }
    with notes_server(port), running(workspace, extra=extra) as fleet:
        yield fleet


def install_javascript(folder, examples):
    """Put the JavaScript example and `chat_ui.js` into a folder, with their packages."""
    for path in (*(examples / "javascript").glob("*.js*"), Path(__file__).with_name("chat_ui.js")):
        shutil.copy(path, folder)
    npm_install(folder, "react@18", "react-test-renderer@18")  # these two are for `chat_ui.js`
    return folder


def npm_install(folder, *packages):
    need("node", "npm")
    quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--prefer-offline"]
    subprocess.run(["npm", "install", *quiet, *packages], cwd=folder, check=True)
