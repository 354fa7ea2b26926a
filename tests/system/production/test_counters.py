"""The counts that replicas share, on a single Redis and on a cluster of two nodes."""

import asyncio
import subprocess
from contextlib import ExitStack, aclosing, contextmanager, suppress
from uuid import uuid4

import pytest
from redis import Redis
from redis.exceptions import ConnectionError

from bulkheads.storage.counters import Counters, CountersUnreachable
from bulkheads_tools.local.process import free_ports
from tests.fleets import eventually, need

PATIENCE = 120
PASSWORD = "hunter2"


@contextmanager
def redis_server(folder, port, *options):
    need("redis-server")
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    command += ["--requirepass", PASSWORD, *options]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            with Redis("127.0.0.1", port, password=PASSWORD, decode_responses=True) as client:
                yield client
        finally:
            process.kill()


def answers(node):
    with suppress(ConnectionError):
        return node.ping()


def port_of(node):
    return node.get_connection_kwargs()["port"]


def counters_at(node, database=0):
    return aclosing(Counters(f"redis://:{PASSWORD}@127.0.0.1:{port_of(node)}/{database}"))


@pytest.fixture(scope="module")
async def single(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis"), free_ports(1)) as node:
        await eventually(lambda: answers(node))
        yield [node]


@pytest.fixture(scope="module")
async def cluster(tmp_path_factory):
    """The first node has the lower half of the slots, and the second has the upper half."""
    first, nodes = free_ports(4), []
    with ExitStack() as stack:
        for port, slots in [(first, (0, 8191)), (first + 2, (8192, 16383))]:
            options = ["--cluster-enabled", "yes", "--cluster-port", str(port + 1)]
            options += ["--bind-source-addr", "127.0.0.1"]
            folder = tmp_path_factory.mktemp("node")
            nodes.append(node := stack.enter_context(redis_server(folder, port, *options)))
            await eventually(lambda: answers(nodes[-1]))
            node.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
        node.execute_command("CLUSTER", "MEET", "127.0.0.1", first, first + 1)
        await eventually(lambda: all(n.cluster("INFO")["cluster_state"] == "ok" for n in nodes))
        yield nodes


@pytest.fixture(params=["single", "cluster"])
def nodes(request, single, cluster):
    return {"single": single, "cluster": cluster}[request.param]


async def test_replicas_add_to_and_read_several_keys_at_once(nodes):
    keys = {f"stage:{number}": 3600 for number in range(8)}
    async with counters_at(nodes[0]) as one, counters_at(nodes[-1]) as other:
        assert await one.add(keys, {"calls": 1, "ms": 0.25}, patience=PATIENCE, read=False) == {}
        sums = await other.add(keys, {"calls": 2}, patience=PATIENCE)
        assert sums == {key: {"calls": 3, "ms": 0.25} for key in keys}
        only_read = await one.add(dict.fromkeys([*keys, "unused"], 0), {}, patience=PATIENCE)
        assert only_read == sums | {"unused": {}}
    lifetimes = [[node.ttl(key) for key in node.keys("stage:*")] for node in nodes]
    assert all(lifetimes), "each node was to hold some of the keys"
    assert [0 < seconds <= 3600 for each in lifetimes for seconds in each] == [True] * 8


async def test_more_counts_at_once_than_a_pool_has_connections_are_each_counted_once(nodes):
    key = uuid4().hex
    for node in nodes:  # so that in a cluster, the URL names the key's node once and once not
        async with counters_at(node) as counters:
            adding = (counters.add({key: 3600}, {"n": 1}, patience=PATIENCE) for _ in range(300))
            totals = sorted(sums[key]["n"] for sums in await asyncio.gather(*adding))
        before = 300 * nodes.index(node)
        assert totals == list(range(before + 1, before + 301))


async def test_a_count_follows_its_key_to_another_node(cluster):
    slot = cluster[0].execute_command("CLUSTER", "KEYSLOT", "moving")
    old, new = cluster if slot < 8192 else reversed(cluster)
    old_id, new_id = (node.execute_command("CLUSTER", "MYID") for node in (old, new))

    async def count(counters):
        return (await counters.add({"moving": 3600}, {"n": 1}, patience=PATIENCE))["moving"]["n"]

    async with counters_at(new) as early, counters_at(old) as late:
        assert await count(early) == 1
        new.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", old_id)
        old.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", new_id)
        old.migrate("127.0.0.1", port_of(new), "moving", 0, PATIENCE * 1000, auth=PASSWORD)
        assert [await count(early), await count(late)] == [2, 3]
        for node in (new, old):
            node.execute_command("CLUSTER", "SETSLOT", slot, "NODE", new_id)
        assert [await count(early), await count(late)] == [4, 5]


async def test_a_refusal_by_redis_is_logged_once_with_its_reason(cluster, caplog):
    async with counters_at(cluster[0], database=1) as counters:
        for _ in range(3):
            with pytest.raises(CountersUnreachable):
                await counters.add({"any": 60}, {"n": 1}, patience=PATIENCE)
    assert caplog.text.count("SELECT is not allowed in cluster mode") == 1
    assert PASSWORD not in caplog.text
