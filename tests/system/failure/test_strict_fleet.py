"""An orchestrator with tight limits and a real Redis, started while its expert is down."""

import asyncio
import shutil
import subprocess

import pytest
import redis

from bulkheads import BulkheadsError
from bulkheads.orchestrator.api.admission.rate import RequestRate
from bulkheads.storage.counters import Counters
from bulkheads_tools.local.process import free_ports, port_is_free
from tests.fleets import eventually, reply, running, statuses, task
from tests.system.failure.tills import ADD, dollars, till_workspace

RATE = 5


@pytest.fixture(scope="module")
async def redis_server():
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed.")
    port = free_ports(1)
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        server.url = f"redis://127.0.0.1:{port}"
        await eventually(lambda: not port_is_free(port))
        yield server
        server.kill()


@pytest.fixture(scope="module")
def strict(tmp_path_factory, redis_server):
    env = {
        "BULKHEADS_REDIS_URL": redis_server.url,
        "BULKHEADS_REQUESTS_PER_MINUTE": str(RATE),
        "BULKHEADS_APPROVAL_SECONDS": "0.001",
    }
    workspace = till_workspace(tmp_path_factory.mktemp("strict"), "alpha")
    with running(workspace, env=env, only=["orchestrator"]) as fleet:
        yield fleet


async def burst(fleet, user):
    """Enough at once to pass the limit, even if the minute turns meanwhile."""
    calls = (fleet.chat(user).send(task("alpha", "visit")) for _ in range(2 * RATE + 1))
    outputs = await asyncio.gather(*calls, return_exceptions=True)
    refused = [each for each in outputs if isinstance(each, BulkheadsError)]
    assert refused
    assert all("429" in str(each) and f"{RATE} a minute" in str(each) for each in refused)
    served = [statuses(each) for each in outputs if each not in refused]
    assert len(served) >= RATE
    assert served == [["ok"]] * len(served)


async def test_it_starts_with_an_expert_down_and_picks_up_its_card(strict):
    assert "I cannot reach alpha" in reply(await strict.chat("early").say("Count a visit"))
    await asyncio.to_thread(strict.up, ["alpha"])
    await eventually(lambda: strict.chat().request("GET", "/cards"))
    assert statuses(await strict.chat("early").say("Count a visit")) == ["ok"]


async def test_an_approval_expires(strict):
    await asyncio.to_thread(strict.up)
    chat = strict.chat("late")
    await chat.send(ADD)
    output = await chat.decide("approve")
    assert (statuses(output), await dollars(strict, "late")) == (["rejected"], 0)
    assert "expired" in reply(output)


async def test_replicas_share_a_count(redis_server):
    counters = [Counters(redis_server.url) for _ in range(2)]
    replicas = [RequestRate(each) for each in counters]

    async def shared():
        first = await replicas[0].count("shared")
        return await replicas[1].count("shared") == first + 1

    await eventually(shared, 30)
    for each in counters:
        await each.aclose()


async def test_each_users_rate_is_limited_with_redis_and_after_its_death(strict, redis_server):
    await asyncio.to_thread(strict.up)
    await burst(strict, "hasty")
    with redis.Redis.from_url(redis_server.url) as client:
        assert client.keys("bulkheads:requests:*:hasty")
    redis_server.kill()
    await burst(strict, "unlucky")
