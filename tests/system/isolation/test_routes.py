"""Every route of every service, as the running servers list them, against every wrong caller."""

import asyncio
import re
import uuid
from contextlib import suppress

import httpx
import jwt
import pytest
from websockets import ConnectionClosed, connect

from bulkheads.fleet.sdk import bearer
from bulkheads.identity.keys import USERS, Keyring, load_private, new_private_key
from bulkheads.identity.tokens import user_token
from tests.fleets import SHOP, pending, statuses, task
from tests.system.isolation.tap import ROUTES
from tests.system.isolation.watching import CANCEL, expert_token

SERVICES = ("orchestrator", *SHOP)
EXEMPT = re.compile(r"/(health|ready|ok|console(/.*)?)$")
OPEN_TO_USERS = re.compile(r"/(me|cards|info|mcp.*)$")
SOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
}


@pytest.fixture
async def routes(watched, http, service):
    url = watched.urls()[service]
    # Were the server's own /deploy open, a POST would start a deployment. So stop here first.
    assert (await http.get(f"{url}/deploy")).status_code == 403
    listed = (await http.get(url + ROUTES)).json()
    found = [(method, path, ours) for method, path, ours in listed if not EXEMPT.match(path)]
    assert {("GET", "/memory", True), ("POST", "/runs/wait", False)} <= set(found)
    return found


async def knock(http, url, method, path, headers, body=None, **ids):
    path = re.sub(r"{(\w+).*?}", lambda name: ids.get(name[1], str(uuid.uuid4())), path)
    if method == "SOCKET":
        method, headers = "GET", headers | SOCKET
    body = None if method == "GET" else body or {}
    return await http.request(method, url + path, headers=headers, json=body)


def wrong_callers(fleet, service):
    keys, other = Keyring(fleet.settings), "orders" if service != "orders" else "reports"
    if service == "orchestrator":
        good = fleet.token("demo", "operator")
        tokens = {"expired": user_token(keys, "demo", "operator", seconds=-5)}
        tokens["a task's"] = expert_token(fleet, "orders", "demo", audience="orchestrator")
    else:
        good = expert_token(fleet, service, "demo")
        tokens = {
            "expired": expert_token(fleet, service, "demo", seconds=-5),
            "a user's": fleet.token("demo"),
            "the users' key": expert_token(fleet, service, "demo", key=keys.private_key(USERS)),
            "a scope too many": expert_token(fleet, service, "demo", scopes=["orders:feed"]),
            "reports beyond its edge": expert_token(fleet, service, "demo", actor="reports"),
            "no edge": expert_token(fleet, service, "demo", actor="knowledge_base", scopes=[]),
        }
    claims = jwt.decode(good, options={"verify_signature": False})
    key, kid = load_private(new_private_key()), jwt.get_unverified_header(good)["kid"]
    tokens["a wrong key"] = jwt.encode(claims, key, "EdDSA", {"kid": kid})
    tokens["another expert's"] = expert_token(fleet, other, "demo", scopes=[])
    return {"no token": {}, "Studio": {"x-auth-scheme": "langsmith"}} | {
        name: bearer(token) for name, token in tokens.items()
    }


@pytest.mark.parametrize("service", SERVICES)
async def test_every_route_refuses_every_wrong_token(watched, http, service, routes):
    url = watched.urls()[service]

    async def let_in(name, headers):
        answers = [(m, p, await knock(http, url, m, p, headers)) for m, p, _ in routes]
        return [
            (name, m, p, r.status_code) for m, p, r in answers if r.status_code not in (401, 403)
        ]

    found = await asyncio.gather(
        *(let_in(*each) for each in wrong_callers(watched, service).items())
    )
    assert [each for group in found for each in group] == []


@pytest.mark.parametrize("service", SERVICES)
async def test_every_route_of_a_thread_refuses_another_user(watched, http, service, routes):
    url, secret = watched.urls()[service], uuid.uuid4().hex
    if service == "orchestrator":
        owner, other = bearer(watched.token("demo")), bearer(watched.token("other", "operator"))
    else:
        owner, other = (bearer(expert_token(watched, service, each)) for each in ("demo", "other"))
    thread = (await http.post(f"{url}/threads", json={}, headers=owner)).json()["thread_id"]
    given = {"tasks": [task(secret, secret)], "task": task(secret, secret)}
    run = {"assistant_id": service, "input": given}
    await http.post(f"{url}/threads/{thread}/runs/wait", json=run, headers=owner)
    (made,) = (await http.get(f"{url}/threads/{thread}/runs", headers=owner)).json()
    before = (await http.get(f"{url}/threads/{thread}/state", headers=owner)).json()
    assert secret in str(before)

    # Valid for each route, so that what refuses it is not the check of its shape.
    body = {"assistant_id": service, "input": {}, "if_not_exists": "create", "checkpoint": {}}
    body |= {"values": {}, "metadata": {}, "schedule": "0 0 1 1 *", "channels": ["values"]}
    body |= {"id": 1, "method": "run.start", "params": {"assistant_id": service, "input": {}}}
    ids = {"thread_id": thread, "run_id": made["run_id"], "checkpoint_id": before["checkpoint_id"]}
    let_in = []
    for method, path, _ in routes:
        if method == "SOCKET":
            heard = await overheard(f"ws{url[4:]}{path.format(**ids)}", other)
            assert secret not in heard
        elif "{thread_id}" in path:
            answer = await knock(http, url, method, path, other, body, **ids)
            if secret in answer.text or not refused(answer):
                let_in.append((method, path, answer.status_code, answer.text[:200]))
    assert let_in == []

    for path, body in {
        "/threads": {"thread_id": thread, "if_exists": "do_nothing"},
        "/threads/search": {"ids": [thread], "metadata": {"owner": made["metadata"]["owner"]}},
        "/threads/prune": {"thread_ids": [thread], "strategy": "delete"},
        "/runs/cancel?action=rollback": {"thread_id": thread, "run_ids": [made["run_id"]]},
    }.items():
        assert secret not in (await http.post(url + path, json=body, headers=other)).text
    assert (await http.get(f"{url}/threads/{thread}/state", headers=owner)).json() == before


def refused(answer):
    # A stream sends its 200 before the server looks for the thread. An owner's never ends.
    empty = answer.status_code == 200 and not answer.text
    return answer.status_code in (403, 404, 501) or empty or "Thread not found" in answer.text


async def overheard(url, headers):
    """All that a socket says before the server closes it, which it must."""
    heard = ""
    async with asyncio.timeout(120), connect(url, additional_headers=headers, proxy=None) as socket:
        with suppress(ConnectionClosed):
            while True:
                heard += await socket.recv()
    return heard


@pytest.mark.parametrize("service", SERVICES)
async def test_our_routes_refuse_a_good_token_that_lacks_the_right(watched, http, service, routes):
    if service == "orchestrator":
        token = watched.token("other", "staff")
    else:
        token = expert_token(watched, service, "demo", scopes=[])
    url, let_in = watched.urls()[service], []
    for method, path, ours in routes:
        # These take no `user`. That each is the caller's own is tested in `pending` and `ledger`.
        is_own = path.startswith(
            ("/pending", "/approvals", "/feedback", "/ag-ui", "/conversations")
        )
        if ours and not (OPEN_TO_USERS.match(path) or is_own or path in ("/card", "/tasks")):
            answer = await knock(http, url, method, f"{path}?user=demo", bearer(token))
            if answer.status_code != 403:
                let_in.append((method, path, answer.status_code))
    assert let_in == []


@pytest.mark.parametrize("service", SERVICES)
async def test_the_store_crons_and_changes_to_assistants_are_open_to_no_one(watched, http, service):
    operator = watched.token("demo", "operator")
    token = operator if service == "orchestrator" else expert_token(watched, service, "demo")
    url, headers = watched.urls()[service], bearer(token)
    (own,) = (await http.post(f"{url}/assistants/search", json={}, headers=headers)).json()
    assistant = f"/assistants/{own['assistant_id']}"
    for method, path, body in [
        ("PUT", "/store/items", {"namespace": ["memory"], "key": "demo", "value": {}}),
        ("POST", "/store/items/search", {"namespace_prefix": []}),
        ("POST", "/runs/crons", {"assistant_id": service, "schedule": "0 0 1 1 *"}),
        ("POST", "/runs/crons/search", {}),
        ("POST", "/assistants", {"graph_id": service}),
        ("PATCH", assistant, {"config": {"configurable": {"user_id": "demo"}}}),
        ("POST", f"{assistant}/latest", {"version": 1}),
        ("DELETE", assistant, {}),
    ]:
        answer = await knock(http, url, method, path, headers, body)
        assert answer.status_code == (404 if "store" in path else 403), (method, path)


async def test_a_role_is_offered_only_its_operations_and_the_expert_checks_again(watched, model):
    model.script(lambda _: {"reply": "Hello."})
    await watched.chat().say("Show the sales summary")
    await watched.chat(role="staff").say("Show the sales summary")
    assert ["sales_summary(" in str(each) for each in model.requests] == [False, True]
    assert statuses(await watched.chat().send(task("reports", "sales_summary"))) == ["denied"]


async def test_a_caller_on_its_own_edge_cannot_open_the_orchestrators_threads(watched, http):
    url = f"{watched.urls()['orders']}/threads"
    mine = bearer(expert_token(watched, "orders", "demo"))
    reports = bearer(expert_token(watched, "orders", "demo", actor="reports", scopes=[]))
    thread = (await http.post(url, json={}, headers=mine)).json()["thread_id"]
    assert (await http.post(url, json={}, headers=reports)).status_code == 200
    assert (await http.get(f"{url}/{thread}", headers=reports)).status_code == 404


async def test_agent_chat_ui_signs_in_with_its_key_field(watched):
    key = {"X-Api-Key": watched.token("demo")}
    async with httpx.AsyncClient(base_url=watched.urls()["orchestrator"], timeout=120) as ui:
        assert (await ui.get("/info", headers=key)).status_code == 200
        run = {
            "assistant_id": "orchestrator",
            "input": {"tasks": [task("orders", "cancel_order", **CANCEL)]},
        }
        thread = (await ui.post("/threads", json={}, headers=key)).json()["thread_id"]
        assert pending(
            (await ui.post(f"/threads/{thread}/runs/wait", json=run, headers=key)).json()
        )
