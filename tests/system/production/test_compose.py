"""Both Compose files as Compose itself reads them, and the one for Aegra as it runs."""

import asyncio
import json
import sys
from contextlib import aclosing
from itertools import permutations
from urllib.parse import urlsplit

import pytest

from bulkheads.settings import Settings
from bulkheads_tools.local.backing import program
from bulkheads_tools.local.environment import read_dotenv
from bulkheads_tools.scaffold.deploy import write_deploy_files
from bulkheads_tools.scaffold.deploy.dockerfile import standalone_dockerfile
from bulkheads_tools.scaffold.deploy.secrets import write_secrets
from tests.fleets import (
    COMMAND,
    ROOT,
    SHOP,
    eventually,
    make_workspace,
    need,
    pending,
    statuses,
    task,
)
from tests.packaging.aegra_images import python_says
from tests.packaging.containers import Containers, read_compose
from tests.packaging.shell import OUTSIDE, append, copy_checkout, edit, run
from tests.packaging.sign_in import sign_in, token  # noqa: F401
from tests.sdk_chat import SdkChat
from tests.unit.deploy.test_deploy_files import EDGES, SERVICES

AEGRA, LANGGRAPH = "deploy/aegra/compose.yaml", "deploy/compose.yaml"
STABLE = {"orchestrator": "orchestrator"} | {
    f"expert-{name.replace('_', '-')}": name for name in SHOP
}
CANDIDATE = "candidate-expert-orders"
# A loaded machine must not make the candidate look slow or missing.
QUICK_ROLLOUT = """
[rollout]
stages = ["shadow", 100]
min_samples = 3
min_users = 1
max_slowdown = 1000
max_absence_seconds = 300
stage_seconds = 0
"""


def read_generated(root, file):
    write_deploy_files(root)
    write_secrets(root)
    return read_compose(root / file)


@pytest.fixture(scope="module", params=[AEGRA, LANGGRAPH])
def compose(request, tmp_path_factory):
    """The containers that a plain `up` starts."""
    found = read_generated(make_workspace(tmp_path_factory.mktemp("compose")), request.param)
    return {
        name.removeprefix("expert-"): container
        for name, container in found.items()
        if "profiles" not in container
    }


def test_compose_publishes_no_expert_or_redis_and_confines_every_container(compose):
    ports = {name: each["ports"] for name, each in compose.items() if "ports" in each}
    assert ports.keys() - {"postgres"} == {"orchestrator"}
    assert {port["host_ip"] for each in ports.values() for port in each} == {"127.0.0.1"}
    for container in compose.values():
        assert container["user"] not in ("0", "root")
        assert {"healthcheck", "mem_limit", "cpus"} <= set(container)


def test_compose_joins_only_the_manifests_edges(compose):
    joined = {
        frozenset((one, other))
        for one, other in permutations(set(compose) - {"postgres"}, 2)
        if set(compose[one]["networks"]) & set(compose[other]["networks"])
    }
    assert joined == set(map(frozenset, EDGES | {(name, f"redis-{name}") for name in SERVICES}))


def test_compose_gives_each_service_its_own_secrets_and_the_containers_addresses(compose):
    env = {name: compose[name]["environment"] for name in SERVICES}
    redis = "REDIS_URL" if "build" in compose["orders"] else "REDIS_URI"
    for variable in ("BULKHEADS_DATABASE_URL", "POSTGRES_URI", "DATABASE_URL", redis):
        assert len({each[variable] for each in env.values()}) == len(SERVICES)
    assert set(json.loads(env["orders"]["BULKHEADS_TRUSTED_KEYS"])) == {"orchestrator", "reports"}
    manifests = json.loads(env["reports"]["BULKHEADS_MANIFESTS"])
    assert manifests["orders"]["url"] == "http://expert-orders:8000"


def test_a_candidate_differs_from_stable_only_in_its_servers_database_and_redis(tmp_path):
    found = read_generated(make_workspace(tmp_path), AEGRA)
    stable, candidate = found["expert-reports"], found["candidate-expert-reports"]
    ours, theirs = stable.pop("environment"), candidate.pop("environment")
    differing = {name for name in ours | theirs if ours.get(name) != theirs.get(name)}
    assert differing == {"DATABASE_URL", "POSTGRES_URI", "postgres_connection_url", "REDIS_URL"}
    assert set(candidate.pop("depends_on")) == {"postgres", "candidate-redis-reports"}
    del stable["depends_on"], candidate["profiles"]
    assert candidate == stable


def test_a_linter_finds_no_fault_in_the_dockerfiles(tmp_path):
    need("tally")
    (tmp_path / "Dockerfile").write_text(standalone_dockerfile("billing"))
    offline = ("--no-config", "--slow-checks", "off")
    files = (ROOT / "deploy/aegra/Dockerfile", tmp_path / "Dockerfile")
    run("tally", "lint", *offline, "--fail-level", "warning", *files)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory, sign_in):  # noqa: F811
    """A clone, with the secrets and settings that the manual asks for."""
    root = copy_checkout(tmp_path_factory.mktemp("checkout"))
    append(root / "deploy/experts/orders.toml", QUICK_ROLLOUT)
    write_secrets(root)
    for name, value in sign_in.items():
        edit(root / "deploy/secrets/orchestrator.env", f"{name}=", f"{name}={value}")
    append(root / "deploy/secrets/knowledge_base.env", "BULKHEADS_EMBEDDINGS=none\n")
    for name in STABLE.values():
        (root / f"services/{name}/.env").write_text("OPENAI_API_KEY=secret")
    return root


@pytest.fixture(scope="module")
def containers(checkout, servers, tmp_path_factory):
    """The images are built, and Postgres has run its script. Nothing else is started."""
    need("psql", "redis-cli")
    port = urlsplit(servers.postgres).port
    containers = Containers(checkout / AEGRA, tmp_path_factory.mktemp("containers"), port)
    postgres = containers.config["postgres"]
    (script,) = (each["source"] for each in postgres["volumes"] if each["type"] == "bind")
    run(program("psql"), servers.postgres, "-f", script, env=OUTSIDE | postgres["environment"])
    containers.build(*STABLE)
    yield containers
    containers.stop(*containers.processes)


@pytest.mark.parametrize(("name", "service"), STABLE.items())
def test_an_image_holds_one_service_and_no_secret_or_command(containers, name, service):
    image = containers.images[name]
    app = image.path("/app")
    assert image.user == containers.config[name]["user"]
    kept = {".venv", "pyproject.toml", "uv.lock", "shared", "services"}
    assert {path.name for path in app.iterdir()} == kept
    assert [path.name for path in app.glob("services/*")] == [service]
    assert list(app.glob("services/*/.env")) == list(app.glob("shared/*/bulkheads_tools")) == []
    names = [*STABLE.values(), "bulkheads_tools", "langgraph_api", "pytest"]
    code = f"from importlib.util import find_spec; print(*filter(find_spec, {names}))"
    assert python_says(image, code).split() == [service]


@pytest.mark.parametrize("experts", [0, 3, 12])
@pytest.mark.parametrize("file", [AEGRA, LANGGRAPH])
def test_postgres_allows_every_connection_that_the_pools_may_open(pools, file, experts, tmp_path):
    names = [f"desk_{number}" for number in range(experts)]
    root = make_workspace(tmp_path, shop=[], manifests=dict.fromkeys(names, ""))
    for name in names:
        (root / "services" / name).mkdir()
    found = read_generated(root, file)
    servers = [each for each in found.values() if "BULKHEADS_ENV" in each.get("environment", ())]
    for_readiness, for_the_administrator = 2, 3
    each = pools[file] + Settings.only().database_connections + for_readiness
    allowed = int(found["postgres"]["command"][-1].removeprefix("max_connections="))
    assert for_the_administrator < allowed - len(servers) * each < each


@pytest.fixture(scope="module")
def pools(containers):
    """The most connections that each server opens, by its own settings."""
    aegra = (
        "from aegra_api.settings import settings; pool = settings.pool; print("
        "pool.SQLALCHEMY_POOL_SIZE + pool.SQLALCHEMY_MAX_OVERFLOW + pool.LANGGRAPH_MAX_POOL_SIZE)"
    )
    langgraph = "from langgraph_api.config import POSTGRES_POOL_MAX_SIZE as most; print(most)"
    required = {"REDIS_URI": "unused", "DATABASE_URI": "unused"}
    return {
        AEGRA: int(python_says(containers.images["orchestrator"], aegra)),
        LANGGRAPH: int(run(sys.executable, "-c", langgraph, env=OUTSIDE | required).split()[-1]),
    }


def files_of(image):
    """Each with its time, since a container's user could write none. Bytecode is optional."""
    app = image.path("/app")
    paths = [
        path for top in app.iterdir() if top.name != ".venv" for path in (top, *top.rglob("*"))
    ]
    return {
        path: path.stat().st_mtime for path in paths if path.is_file() and path.suffix != ".pyc"
    }


async def test_a_user_signs_in_and_approves_a_write_and_an_expert_is_rolled_out(
    containers, checkout
):
    files = [files_of(containers.images[name]) for name in STABLE]
    containers.up(*STABLE)
    url = containers.processes["orchestrator"].url

    def bulkheads(*arguments, **more):
        env = {"BULKHEADS_URL": url, "BULKHEADS_TOKEN": token("olga", role="operator")}
        return run(*COMMAND, *arguments, cwd=checkout, env=OUTSIDE | env | more)

    async def read(asked):
        """On a busy machine, a service that has just started can miss a deadline."""
        for _ in range(20):
            await asyncio.sleep(0.5)  # also to stay within the user's rate limit
            async with aclosing(SdkChat(url, token("demo"))) as chat:
                (result,) = (await chat.send(asked))["results"]
            if result["status"] == "ok":
                return result
        pytest.fail(str(result))

    async def is_served_by_candidate():
        return (await read(get_order))["revision"] == rollout["revision"]

    own = read_dotenv(checkout / "deploy/secrets/orders.env")["BULKHEADS_DATABASE_URL"]
    database = containers.seen_from("expert-orders", own)
    sample = "services/orders/src/orders/sample.json"
    bulkheads("import", "orders", sample, BULKHEADS_DATABASE_URL=database)

    get_order = task("orders", "get_order", order_id="#W1000004")
    await read(get_order)
    await read(task("knowledge_base", "search", query="returns"))
    assert (await read(task("reports", "my_spending")))["data"]["as_of"]  # it has read the feed
    async with aclosing(SdkChat(url, token("demo"))) as chat:
        cancel = task("orders", "cancel_order", order_id="#W1000004", reason="ordered by mistake")
        assert len(pending(await chat.send(cancel))) == 1
        assert (await read(get_order))["data"]["status"] == "pending"
        assert statuses(await chat.decide("approve")) == ["ok"]

    append(checkout / "services/orders/src/orders/expert.py", "# The next revision.\n")
    containers.build(CANDIDATE)
    containers.up(CANDIDATE)
    address = containers.seen_from("orchestrator", f"http://{CANDIDATE}:8000")
    started = bulkheads("rollout", "start", "orders", "--url", address, "--auto", "--json")
    rollout = json.loads(started)
    assert rollout["revision"] != rollout["stable_revision"]
    await eventually(is_served_by_candidate, 300)
    assert files == [files_of(containers.images[name]) for name in STABLE]

    containers.stop("expert-orders")
    containers.images["expert-orders"] = containers.images[CANDIDATE]  # as from Docker's cache
    containers.up("expert-orders")
    assert json.loads(bulkheads("rollout", "finish", "orders", "--json"))["state"] == "finished"
    containers.stop(CANDIDATE, "candidate-redis-orders")
    assert await is_served_by_candidate()
    assert (await read(get_order))["data"]["status"] == "cancelled"
