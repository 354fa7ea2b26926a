"""Two orchestrators and two of orders, on a Postgres and a Redis that the tests may restart."""

import asyncio
import itertools
import json
import signal
from collections import Counter
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field

import httpx
import psutil
import psycopg
import pytest
from redis import Redis
from redis.exceptions import NoPermissionError

from bulkheads.errors import BulkheadsError
from bulkheads_tools.local.accounts import Accounts
from bulkheads_tools.local.backing import program
from bulkheads_tools.local.process import free_ports
from tests.fleets import ROOT, eventually, make_workspace, pending, running, statuses, task
from tests.packaging.shell import run
from tests.sdk_chat import SdkChat

SAMPLE = json.loads((ROOT / "services/orders/src/orders/sample.json").read_text())
PRICE = SAMPLE["orders"][0]["items"][0]["price"]
USERS = [f"user{n}" for n in range(1000)]
CUSTOMERS = 4
unused_users = iter(USERS)

# So that a dead replica's runs are taken over in seconds rather than in most of a minute.
SHORT_LEASE = {
    "LEASE_DURATION_SECONDS": "7",
    "HEARTBEAT_INTERVAL_SECONDS": "1",
    "REAPER_INTERVAL_SECONDS": "1",
    "STUCK_PENDING_THRESHOLD_SECONDS": "5",
}


def shop_data():
    """Each user has two pending orders, and a gift card that covers only one of them."""
    users, orders = [SAMPLE["users"][0]], []
    for user in USERS:
        methods = [
            {"id": f"gift_card_{user}", "source": "gift_card", "balance": PRICE + 1},
            {"id": f"paypal_{user}", "source": "paypal"},
        ]
        users.append(SAMPLE["users"][0] | {"user_id": user, "payment_methods": methods})
        paid = {
            "transaction_type": "payment",
            "amount": PRICE,
            "payment_method_id": methods[1]["id"],
        }
        own = {"user_id": user, "payment_history": [paid]}
        orders += [SAMPLE["orders"][0] | own | {"order_id": f"#{user}{n}"} for n in "ab"]
    return SAMPLE | {"users": users, "orders": orders}


@pytest.fixture(scope="module")
async def fleet(tmp_path_factory):
    workspace = make_workspace(tmp_path_factory.mktemp("replicas"), shop=["orders", "reports"])
    (workspace / "services/orders/src/orders/sample.json").write_text(json.dumps(shop_data()))
    extra = dict.fromkeys(["orchestrator", "orders"], SHORT_LEASE)
    with running(workspace, extra=extra, runtime="aegra", servers={}) as fleet:
        # Replicas share a queue, so only now is it certain which one raises this approval.
        async with aclosing(fleet.chat("demo")) as chat:
            assert pending(await chat.send(move("demo")))
        fleet.waiting_thread = chat.thread
        fleet.up(["orchestrator", "orders"], replicas=2)
        yield fleet


def chat_with(fleet, replica, user, thread=None):
    return SdkChat(fleet.processes()[replica].own_url, fleet.token(user), thread)


def query(fleet, service, sql, *values):
    with psycopg.connect(fleet.environment(service)["BULKHEADS_DATABASE_URL"]) as database:
        return database.execute(sql, values).fetchall()


def cancel(user):
    return task("orders", "cancel_order", order_id=f"#{user}a", reason="no longer needed")


def move(user):
    """No rule of the shop would stop this one from being done twice."""
    address = {"address1": f"{user} Road", "city": "Bend", "state": "OR", "country": "USA"}
    return task("orders", "change_default_address", **address, zip="97701")


def test_status_shows_every_replica_ready(fleet):
    ready = {row["name"] for row in fleet.status() if row["ready"] and row["pid"]}
    assert ready == {"orchestrator", "orchestrator.2", "orders", "orders.2", "reports"}


def test_one_experts_accounts_open_nothing_of_anothers(fleet):
    own, other = fleet.environment("reports"), fleet.environment("orders")
    for variable in ("BULKHEADS_DATABASE_URL", "DATABASE_URL"):
        psycopg.connect(own[variable]).close()
        with pytest.raises(psycopg.OperationalError, match="permission denied for database"):
            psycopg.connect(own[variable], dbname=other[variable].rpartition("/")[2])
    with Redis.from_url(own["REDIS_URL"]) as redis:
        redis.llen(own["WORKER_QUEUE_KEY"])
        with pytest.raises(NoPermissionError):
            redis.llen(other["WORKER_QUEUE_KEY"])


async def test_two_writes_racing_for_one_gift_card_never_overdraw_it(fleet):
    async def race(user):
        chats = [chat_with(fleet, name, user) for name in ("orchestrator", "orchestrator.2")]
        for chat, n in zip(chats, "ab", strict=True):
            pay = {"order_id": f"#{user}{n}", "payment_method_id": f"gift_card_{user}"}
            assert pending(await chat.send(task("orders", "change_payment", **pay)))
        outputs = await asyncio.gather(*(chat.decide("approve") for chat in chats))
        assert sorted(statuses(output)[0] for output in outputs) == ["ok", "refused"]
        balance = "SELECT balance_cents FROM payment_methods WHERE id = %s"
        assert query(fleet, "orders", balance, f"gift_card_{user}") == [(100,)]

    await asyncio.gather(*(race(next(unused_users)) for _ in range(6)))


@dataclass
class Load:
    """Customers who each make two changes, and on any error ask again with the same key."""

    fleet: object
    done: list = field(default_factory=list)
    ending: bool = False

    async def customers(self):
        while not self.ending:
            user, seconds = next(unused_users), 5
            while not await self.attempt(user, seconds):
                seconds *= 1.5  # so that a slow machine gets there too
                await asyncio.sleep(0.5)
            self.done.append(user)

    async def attempt(self, user, seconds):
        with suppress(BulkheadsError, TimeoutError):
            async with aclosing(self.fleet.chat(user)) as chat, asyncio.timeout(seconds):
                output = await chat.send(move(user), cancel(user), idempotency_key=user)
                if actions := pending(output):
                    output = await chat.decide(*["approve"] * len(actions))
                return output["results"] and statuses(output) == ["ok", "ok"]

    async def progress(self):
        """Wait for a request that began after now to be acknowledged."""
        wanted = len(self.done) + CUSTOMERS + 1
        await eventually(lambda: len(self.done) >= wanted, 300)


@asynccontextmanager
async def under_load(fleet):
    load = Load(fleet)
    async with asyncio.timeout(900), asyncio.TaskGroup() as group:
        for _ in range(CUSTOMERS):
            group.create_task(load.customers())
        await load.progress()
        yield load
        load.ending = True
    await assert_each_written_once(fleet, load.done)


async def assert_each_written_once(fleet, users):
    writes = (
        "SELECT user_id, operation FROM bulkheads_writes WHERE state = 'done' AND user_id = ANY(%s)"
    )
    wanted = itertools.product(users, ["change_default_address", "cancel_order"])
    assert Counter(query(fleet, "orders", writes, users)) == Counter(wanted)
    cancelled = query(fleet, "orders", "SELECT user_id FROM orders WHERE status = 'cancelled'")
    assert set(users) <= {user for (user,) in cancelled}
    await assert_reports_follow(fleet)


async def assert_reports_follow(fleet):
    orders = Counter(status for (status,) in query(fleet, "orders", "SELECT status FROM orders"))

    async def feed_has_missed_none():
        summary = task("reports", "sales_summary", group_by="status")
        (result,) = (await fleet.chat("sam", "staff").send(summary))["results"]
        counts = {row["key"]: row["orders"] for row in (result["data"] or {}).get("rows", [])}
        return counts == orders

    await eventually(feed_has_missed_none)


async def test_reports_follow_orders_back_to_a_restored_backup(fleet, tmp_path):
    """By the commands in docs/deploy.md."""
    url, dump = fleet.environment("orders")["BULKHEADS_DATABASE_URL"], tmp_path / "orders.dump"
    run(program("pg_dump"), "--format", "custom", "--file", dump, url)
    user = next(unused_users)
    assert await Load(fleet).attempt(user, 300)
    await assert_reports_follow(fleet)

    options = ["--clean", "--if-exists", "--no-owner", "--single-transaction"]
    run(program("pg_restore"), *options, "--dbname", url, dump)
    run(program("psql"), url, "-c", "UPDATE feed SET epoch = gen_random_uuid()")
    assert query(fleet, "orders", "SELECT FROM bulkheads_writes WHERE user_id = %s", user) == []
    await assert_reports_follow(fleet)


async def crash_and_restart(fleet, server):
    process = fleet.backing.process(server)
    # Postgres's own way to end at once, with its children, as if it had crashed.
    process.handle().send_signal(signal.SIGQUIT if server == "postgres" else signal.SIGKILL)
    await eventually(lambda: not process.handle())
    await asyncio.sleep(1)
    await asyncio.to_thread(Accounts.load(fleet.home).open_servers, fleet.settings)
    assert fleet.backing.process(server).pid != process.pid


async def test_the_first_runs_after_postgres_restarts_succeed_with_no_retry(fleet):
    """A task in words is a run at its expert too, and several of them reach every replica."""
    await crash_and_restart(fleet, "postgres")
    in_words = {"expert": "orders", "instruction": "List my orders"}
    replicas = ["orchestrator", "orchestrator.2"] * 3
    chats = [chat_with(fleet, replica, next(unused_users)) for replica in replicas]
    outputs = await asyncio.gather(*(chat.send(in_words) for chat in chats))
    assert [statuses(output) for output in outputs] == [["ok"]] * len(chats)


async def test_service_resumes_by_itself_after_redis_or_postgres_restarts(fleet):
    pids = {row["name"]: row["pid"] for row in fleet.status()}
    async with under_load(fleet) as load:
        for server in ("redis", "postgres"):
            await crash_and_restart(fleet, server)
            await load.progress()
    assert {row["name"]: row["pid"] for row in fleet.status()} == pids


@contextmanager
def frozen(fleet, server):
    handle = fleet.backing.process(server).handle()
    handle.suspend()
    family = [handle, *handle.children(recursive=True)]

    def send(number):
        for each in family:
            with suppress(psutil.NoSuchProcess):  # its connection has just ended
                each.send_signal(number)

    try:
        send(signal.SIGSTOP)
        yield
    finally:
        send(signal.SIGCONT)


@pytest.fixture(scope="module")
def hasty(fleet):
    """One more orchestrator, whose deadline is short."""
    url, env = f"http://127.0.0.1:{free_ports(1)}", {"BULKHEADS_REQUEST_DEADLINE_SECONDS": "1"}
    fleet.wait([fleet.start("orchestrator", url, name="hasty", env=env)])
    return url


@pytest.mark.parametrize(("server", "named"), [("postgres", "database"), ("redis", "Redis")])
async def test_a_frozen_store_fails_readiness_and_ends_requests(fleet, hasty, server, named):
    chat = chat_with(fleet, "hasty", "demo")

    async def ask(path):
        async with httpx.AsyncClient(base_url=hasty, timeout=60) as http:
            return await http.get(path)

    async def is_ready():
        return (await ask("/ready")).status_code == 200

    async def is_unready():
        ready = await ask("/ready")
        return ready.status_code == 503 and named in ready.json()["faults"]

    await eventually(is_ready)
    # So that the request finds an open connection, and has no timeout of connecting to end it.
    await asyncio.gather(*(chat.request("GET", "/pending") for _ in range(8)))
    with frozen(fleet, server):
        await eventually(is_unready)  # an answer stands for a second
        assert (await ask("/health")).status_code == 200
        with pytest.raises(BulkheadsError, match=r"HTTP 50\d|storage does not answer"):
            await asyncio.wait_for(chat.send(task("orders", "list_orders")), 120)
    await eventually(is_ready)
    assert await Load(fleet).attempt(next(unused_users), 300)


async def test_killing_a_replica_under_load_loses_no_acknowledged_write_and_doubles_none(fleet):
    async with under_load(fleet) as load:
        for victim in ("orders.2", "orchestrator"):
            await asyncio.to_thread(fleet.kill, victim)
            await load.progress()


async def test_an_approval_raised_on_one_replica_is_resumed_on_the_other(fleet):
    fleet.kill("orchestrator")
    second = chat_with(fleet, "orchestrator.2", "demo", fleet.waiting_thread)
    assert statuses(await second.decide("approve")) == ["ok"]
