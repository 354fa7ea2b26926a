"""Plain `langgraph dev`, with nothing configured."""

import shutil
import sys
from urllib.parse import urlsplit

from bulkheads_tools.local.process import Process, free_ports, stop
from tests.fleets import ROOT, SHELL, SHOP, Fleet, make_workspace, statuses

QUIET = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
}


async def test_the_four_work_together_on_their_manifests_ports(tmp_path):
    workspace, port = make_workspace(tmp_path), free_ports(4)
    shutil.copy(ROOT / "langgraph.json", workspace)
    for offset, name in enumerate(SHOP, 1):
        manifest = workspace / f"deploy/experts/{name}.toml"
        manifest.write_text(manifest.read_text().replace(f":{2024 + offset}", f":{port + offset}"))
    fleet = Fleet(workspace)
    fleet.settings.url = f"http://127.0.0.1:{port}"

    def start(name, url):
        command = [sys.executable, "-m", "langgraph_cli", "dev", "--no-browser"]
        command += ["--port", str(urlsplit(url).port)]
        folder = workspace if name == "orchestrator" else fleet.folder(name)
        log = tmp_path / ".logs" / f"{name}.log"
        return Process.start(name, url, command, folder, SHELL | QUIET, log)

    processes = [start(name, url) for name, url in fleet.urls().items()]
    try:
        fleet.wait(processes)
        chat = fleet.chat()
        output = await chat.say(
            "Where is order #W1000003, what is your return policy, and how much have I spent?"
        )
        assert statuses(output) == ["ok"] * 3
        assert output["results"][2]["data"]["rows"]
        await chat.say("Cancel order #W1000001, I ordered it by mistake")
        assert statuses(await chat.decide("approve")) == ["ok"]
    finally:
        stop(processes)
