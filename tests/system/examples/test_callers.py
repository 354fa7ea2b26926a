"""Each example is run as its docstring says, in a process of its own."""

import asyncio
import json
import subprocess
import sys

import httpx
import pytest

from bulkheads.testing import ScriptedModel
from tests.fleets import DEFAULTS, task


async def run(fleet, *command, typed="", env=None):
    done = await asyncio.to_thread(
        subprocess.run,
        command,
        input=typed,
        env=fleet.shell | (env or {}),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python(path):
    return sys.executable, path


def signed_in(fleet, user):
    return fleet.urls()["orchestrator"], fleet.token(user)


def move_to(city):
    return f"Change my default address to 1 Main Street, {city}, TX, USA, 78701"


async def city_of(fleet, user):
    output = await fleet.chat(user).send(task("orders", "get_customer"))
    return output["results"][0]["data"]["address"]["city"]


async def approves_and_declines(fleet, command, user, city):
    yes, no = await asyncio.gather(
        run(fleet, *command, *signed_in(fleet, user), move_to(city), typed="y\n"),
        run(fleet, *command, *signed_in(fleet, "mei"), move_to(city), typed="n\n"),
    )
    assert (yes.count("[y/N]"), no.count("[y/N]")) == (1, 1)
    assert "Your default address is now" in yes
    assert "you declined it" in no
    cities = await asyncio.gather(city_of(fleet, user), city_of(fleet, "mei"))
    assert cities[0] == city != cities[1]


async def test_the_plain_sdk_and_remote_graph_carry_approvals(fleet, examples):
    await asyncio.gather(
        approves_and_declines(fleet, python(examples / "plain_sdk.py"), "robin", "Austin"),
        approves_and_declines(fleet, python(examples / "remote_graph.py"), "jonas", "Dallas"),
    )


async def test_another_graph_calls_an_expert_with_a_key_of_its_own(fleet, examples):
    own, other = await asyncio.gather(
        run(fleet, *python(examples / "direct_call.py"), "demo", "#W1000002"),
        run(fleet, *python(examples / "direct_call.py"), "robin", "#W1000002"),
    )
    assert own == "That order is delivered.\n"
    assert other.startswith("Sorry (refused)")
    assert (fleet.home / "keys/concierge.key").exists()


async def test_experts_are_tools_for_someones_own_agent(fleet, examples, model):
    arguments = {"order_id": "#W1000004", "reason": "no longer needed"}
    model.script(
        ScriptedModel.tools(("orders_cancel_order", arguments)),
        ScriptedModel.tools(("orders_get_order", {"order_id": "#W1000004"})),
        lambda request: json.loads(request["messages"][-1]["content"])["data"]["status"],
    )
    command = *python(examples / "langchain_tools.py"), "openai:scripted", "demo", "Cancel it"
    said = await run(fleet, *command, typed="y\n", env=model.env)
    assert said.endswith("[y/N] cancelled\n")
    assert "orders_read_feed" not in json.dumps(model.requests[0]["tools"])


async def test_an_mcp_client_reads_as_its_user_and_cannot_write(fleet, examples):
    if DEFAULTS["runtime"] == "aegra":
        pytest.skip("Aegra has no MCP endpoint.")
    url, client = fleet.urls()["orchestrator"], python(examples / "mcp_client.py")
    own, other, write = await asyncio.gather(
        run(fleet, *client, *signed_in(fleet, "demo"), "Where is my order #W1000002?"),
        run(fleet, *client, *signed_in(fleet, "robin"), "Where is my order #W1000002?"),
        run(fleet, *client, *signed_in(fleet, "jonas"), move_to("Waco")),
    )
    assert "delivered" in own
    assert "delivered" not in other
    assert write.startswith("Not done")
    assert await city_of(fleet, "jonas") != "Waco"
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert httpx.post(f"{url}/mcp", json=listing, timeout=60).status_code == 401


async def test_the_javascript_clients_and_agent_chat_uis_hook_carry_approvals(fleet, javascript):
    await asyncio.gather(
        approves_and_declines(fleet, ("node", javascript / "ask.js"), "robin", "Houston"),
        approves_and_declines(fleet, ("node", javascript / "ag_ui.js"), "jonas", "Laredo"),
        run(fleet, "node", javascript / "chat_ui.js", *signed_in(fleet, "demo")),
    )
    assert await city_of(fleet, "demo") == "Plano"


def test_a_browser_may_send_our_token_from_agent_chat_uis_key_field(fleet):
    url, token = signed_in(fleet, "demo")
    origin = {"Origin": "http://localhost:3000"}
    wish = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "x-api-key,content-type",
    }
    with httpx.Client(base_url=url, headers=origin, timeout=60) as browser:
        allowed = browser.options("/threads", headers=wish).raise_for_status()
        info = browser.get("/info", headers={"X-Api-Key": token}).raise_for_status()
        assert browser.get("/info", headers={"X-Api-Key": "wrong"}).status_code == 401
    assert "x-api-key" in allowed.headers["access-control-allow-headers"].lower()
    for response in (allowed, info):
        assert response.headers["access-control-allow-origin"] in ("*", origin["Origin"])
