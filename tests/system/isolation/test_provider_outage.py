"""A real orchestrator that starts while the sign-in provider is down."""

import uuid

import httpx

from tests.fleets import eventually, make_workspace, running
from tests.stand_ins.provider import providing

THREAD = f"/threads/{uuid.uuid4()}"
ROUTES = [
    ("GET", "/memory?user=ann"),
    ("GET", "/ledger"),
    ("POST", "/threads"),
    ("POST", "/assistants/search"),
    ("GET", THREAD),
    ("POST", f"{THREAD}/runs/stream"),
    ("POST", "/runs/wait"),
]


async def test_it_asks_users_to_wait_and_is_ready_once_it_has_keys(tmp_path):
    with providing() as provider:
        provider.status = 503
        with running(make_workspace(tmp_path, ()), env=provider.env) as fleet:
            async with httpx.AsyncClient(base_url=fleet.urls()["orchestrator"], timeout=60) as http:
                await check_two_outages(provider, http)


async def check_two_outages(provider, http):
    async def ask(method, path, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        body = {"assistant_id": "orchestrator"} if "/runs" in path else {}
        return await http.request(method, path, headers=headers, json=body)

    async def is_ready():
        return (await http.get("/ready")).status_code == 200

    async def is_told_to_wait(route, token):
        response = await ask(*route, token)
        return (response.status_code, response.headers.get("Retry-After")) == (503, "10")

    ready = await http.get("/ready")
    assert (ready.status_code, ready.json()["faults"]) == (503, ["the sign-in provider"])
    for route in ROUTES:
        assert await is_told_to_wait(route, provider.token()), route
        for token in (None, "not.a.token"):
            assert (await ask(*route, token)).status_code == 401, route
    for path in ("/health", "/console/"):
        assert (await ask("GET", path, provider.token())).status_code == 200

    provider.status = 200
    await eventually(is_ready)  # with no token sent meanwhile

    provider.status = 503
    await eventually(lambda: is_told_to_wait(("POST", "/threads"), provider.token(key_id="two")))
    assert (await ask("POST", "/threads", provider.token())).status_code == 200
    assert await is_ready()
