"""`up`, `down`, `status`, `ask`, `call` and `import`, as a person runs them."""

import json
import signal
import socket
import subprocess

import httpx
import psutil
import pytest

from bulkheads.fleet.sdk import bearer
from bulkheads_tools.local.process import free_ports
from tests.fleets import COMMAND, Fleet, eventually, make_workspace


@pytest.fixture
def fleet(tmp_path):
    fleet = Fleet(make_workspace(tmp_path, shop=["orders"]))
    yield fleet
    fleet.stop()


async def test_ctrl_c_leaves_no_process_behind(fleet):
    command = [*COMMAND, "up", "--port", str(free_ports(2))]
    with subprocess.Popen(command, env=fleet.shell, stdout=subprocess.DEVNULL) as up:
        await eventually(
            lambda: len(fleet.processes()) == 2 and all(s["ready"] for s in fleet.status())
        )
        family = psutil.Process(up.pid).children(recursive=True)
        up.send_signal(signal.SIGINT)
    assert len(family) >= 2
    assert [p.cmdline() for p in family if p.is_running() and p.status() != "zombie"] == []


def test_a_taken_port_is_named_and_nothing_starts(fleet):
    port = free_ports(2)
    with socket.create_server(("127.0.0.1", port + 1)):
        done = fleet.cli("up", "--detach", "--port", port, check=False)
    assert done.returncode == 1
    assert f"Port {port + 1}, which orders needs, is taken" in done.stderr
    assert fleet.processes() == {}


def test_a_service_that_cannot_start_shows_why_and_the_others_stop(fleet):
    source = fleet.folder("orders") / "src/orders/expert.py"
    source.write_text("from bulkheads import Expert\nexpert = Expert('orders', 'Orders')")
    done = fleet.cli("up", "--detach", "--port", free_ports(2), check=False)
    assert "orders stopped while starting" in done.stderr
    assert "needs a description that says more than its name" in done.stderr
    assert fleet.processes() == {}


def test_a_detached_fleet_is_asked_called_and_taken_down(fleet, tmp_path):
    fleet.cli("up", "--detach", "--port", free_ports(2))
    services = fleet.json("status")["services"]
    assert [(s["name"], s["ready"]) for s in services] == [("orchestrator", True), ("orders", True)]

    cancel = "Cancel order #W1000001, I ordered it by mistake"
    assert "__interrupt__" in fleet.json("ask", "--user", "demo", "--thread", "mine", cancel)
    chat = fleet.cli("ask", "--user", "demo", "--thread", "mine", "--yes", input=f"{cancel}\n")
    assert "is cancelled" in chat.stdout
    assert "offline planner" in chat.stdout
    said = fleet.json("ask", "--user", "demo", "--thread", "mine", "Where is order #W1000002?")
    assert [each["type"] for each in said["messages"]].count("human") == 3
    assert len(fleet.json("trace", "mine", "--user", "demo")["turns"]) == 3
    path = f"{fleet.urls()['orchestrator']}/conversations/{said['thread_id']}"
    deleted = httpx.delete(path, headers=bearer(fleet.token("demo")), timeout=60)
    assert deleted.status_code == 200  # though the server has no thread at all

    broken = tmp_path / "broken.json"
    broken.write_text('{"orders": {')
    assert "Nothing was imported" in fleet.cli("import", "orders", broken, check=False).stderr
    arguments = json.dumps({"order_id": "#W1000001"})
    result = fleet.json("call", "orders", "get_order", "--user", "demo", "--args", arguments)
    assert result["data"]["status"] == "cancelled"

    fleet.cli("down")
    assert not any(
        psutil.pid_exists(s["pid"]) and psutil.Process(s["pid"]).status() != "zombie"
        for s in services
    )
