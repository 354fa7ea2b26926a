"""a2a-sdk's own client, at the orchestrator."""

import subprocess
import sys
import uuid

import httpx
import pytest
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_data_parts, get_text_parts, new_data_part, new_text_part
from a2a.types import TaskState
from a2a.utils.errors import A2AError

from bulkheads.fleet.sdk import bearer, connect
from bulkheads.testing import ScriptedModel
from tests.fleets import DEFAULTS, ROOT, task

APPROVE = {"decisions": [{"type": "approve"}]}


@pytest.fixture(autouse=True)
def _needs_the_endpoint():
    if DEFAULTS["runtime"] == "aegra":
        pytest.skip("Aegra has no A2A endpoint.")


async def address(fleet, name, token):
    async with connect(fleet.urls()[name], token) as client:
        (assistant,) = await client.assistants.search(graph_id=name)
    return f"{fleet.urls()[name]}/a2a/{assistant['assistant_id']}"


async def signed_in(fleet, user, streaming=False):
    http = httpx.AsyncClient(headers=bearer(fleet.token(user)), timeout=120)
    url = await address(fleet, "orchestrator", fleet.token(user))
    return await create_client(url, ClientConfig(httpx_client=http, streaming=streaming))


async def send(client, *parts, **ids):
    """The task, as it is once the message has been dealt with."""
    message = types.Message(message_id=uuid.uuid4().hex, role="ROLE_USER", parts=parts, **ids)
    task = types.Task()
    async for event in client.send_message(types.SendMessageRequest(message=message)):
        if event.HasField("task"):
            task = event.task
        elif event.HasField("status_update"):
            task.status.CopyFrom(event.status_update.status)
        else:
            task.artifacts.append(event.artifact_update.artifact)
    return task


def words(task):
    return "".join(get_text_parts(task.artifacts[-1].parts))


@pytest.mark.parametrize("streaming", [False, True])
async def test_it_holds_a_conversation_and_only_data_approves(fleet, model, streaming):
    propose = ScriptedModel.tools(("plan", {"tasks": [task("travel", "effect")]}))
    model.script("Hello Ann.", propose)
    user = uuid.uuid4().hex
    client = await signed_in(fleet, user, streaming)
    first = await send(client, new_text_part("Hello."), new_text_part("I am Ann."))
    assert words(first) == "Hello Ann."

    asked = await send(client, new_text_part("Raise it"), context_id=first.context_id)
    assert "Hello.\\nI am Ann." in str(model.requests[-1]["messages"])
    assert asked.status.state == TaskState.TASK_STATE_INPUT_REQUIRED
    (interrupt,) = get_data_parts(asked.artifacts[-1].parts)
    assert interrupt["value"]["action_requests"][0]["description"] == "Raise it to travel-7731."

    ids = {"context_id": asked.context_id, "task_id": asked.id}
    for text in ("approve", '{"decisions": [{"type": "approve"}]}'):
        again = await send(client, new_text_part(text), **ids)
        assert again.status.state == TaskState.TASK_STATE_INPUT_REQUIRED
        assert "Words cannot" in get_data_parts(again.artifacts[-1].parts)[0]["value"]["error"]
    with pytest.raises(A2AError):
        await send(await signed_in(fleet, "bob"), new_data_part({"resume": APPROVE}), **ids)
    audit = await fleet.chat(user).request("GET", "/audit", params={"user": user})
    assert audit["writes"]["travel"] == []

    done = await send(client, new_data_part({"resume": APPROVE}), **ids)
    assert done.status.state == TaskState.TASK_STATE_COMPLETED
    assert words(done) == "It is travel-7731 now."


def test_the_example_asks_and_approves(fleet, model):
    model.script(ScriptedModel.tools(("plan", {"tasks": [task("travel", "effect")]})))
    given = [fleet.urls()["orchestrator"], fleet.token("cy"), "Raise it"]
    command = [sys.executable, ROOT / "examples/a2a_client.py", *given]
    said = subprocess.run(command, input="y\n", capture_output=True, text=True, check=True).stdout
    assert said == "Raise it to travel-7731. Approve? [y/N] It is travel-7731 now.\n"


@pytest.mark.parametrize("body", [b'{"jsonrpc": "2.0", "id": 1,', b"[}", b"Hello", b'{"\xff": 1}'])
async def test_broken_json_gets_the_error_of_json_rpc_once_signed_in(fleet, body):
    token, kind = fleet.token(uuid.uuid4().hex), {"Content-Type": "application/json"}
    url = await address(fleet, "orchestrator", token)
    async with httpx.AsyncClient(timeout=60, headers=kind) as http:
        answer = (await http.post(url, content=body, headers=bearer(token))).json()
        assert (await http.post(url, content=body)).status_code == 401
    assert (answer["jsonrpc"], answer["id"], answer["error"]["code"]) == ("2.0", None, -32700)


async def test_it_needs_our_sign_in_and_is_closed_at_an_expert(fleet):
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "Hi"}]}
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    own = await address(fleet, "orchestrator", fleet.token("ann"))
    token = fleet.cli("token", "--user", "ann", "--audience", "travel").stdout.strip()
    async with httpx.AsyncClient(timeout=60) as http:
        assert (await http.post(own, json=call)).status_code == 401
        assert (await http.get(f"{own}/.well-known/agent-card.json")).status_code == 401
        url = await address(fleet, "travel", token)
        assert (await http.post(url, json=call, headers=bearer(token))).status_code == 404
