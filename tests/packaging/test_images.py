"""The fleet as deployed: each service alone with its own secrets, in production mode."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from bulkheads_tools.local.backing import program
from bulkheads_tools.local.environment import read_dotenv
from bulkheads_tools.local.process import Process, free_ports, stop
from bulkheads_tools.scaffold.deploy.secrets import write_secrets
from tests.fleets import ROOT, SHOP, Fleet, need, statuses, task
from tests.packaging.images import add_server, build, command_line_code, dockerfile, shared_bytecode
from tests.packaging.shell import OUTSIDE, QUIET, copy_checkout, run
from tests.packaging.sign_in import sign_in, token  # noqa: F401
from tests.sdk_chat import SdkChat
from tests.system.production.conftest import servers  # noqa: F401

SERVICES = ["orchestrator", *SHOP]


@pytest.fixture(scope="module")
def deployed(image_folder, servers, shell):  # noqa: F811
    """By service: its image's folder, its port and its secrets. The checkout is gone."""
    need("psql")
    folder, postgres = image_folder, servers.postgres
    checkout = copy_checkout(folder / "checkout")
    ports = {name: port for port, name in enumerate(SERVICES, free_ports(len(SERVICES)))}
    for name in SHOP:
        manifest = checkout / f"deploy/experts/{name}.toml"
        manifest.write_text(re.sub(r':\d+"', f':{ports[name]}"', manifest.read_text()))
        (checkout / f"services/{name}/.env").write_text("OPENAI_API_KEY=secret")

    write_secrets(checkout, postgres=f"postgresql://{postgres.rpartition('@')[2]}")
    secrets = checkout / "deploy/secrets"
    passwords = read_dotenv(secrets / "postgres/passwords.env")
    for _ in range(2):  # as after adding an expert
        run(
            program("psql"),
            postgres,
            "-f",
            checkout / "deploy/postgres.sql",
            env=OUTSIDE | passwords,
        )
    configs = {name: checkout / "services" / name / "langgraph.json" for name in SERVICES}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: build(checkout, configs[name], folder / name, shell), SERVICES))
    env = {
        name: read_dotenv(secrets / f"{name}.env")
        | read_dotenv(secrets / f"{name}.server.env")
        | shared_bytecode(folder / name)
        for name in SERVICES
    }
    shutil.rmtree(checkout)
    return {name: (folder / name, ports[name], env[name]) for name in SERVICES}


def test_the_roots_config_builds_the_orchestrator_alone(tmp_path):
    copied = re.findall(
        r" /deps/workspace/(\S+)\nWORKDIR", dockerfile(ROOT / "langgraph.json", tmp_path / "image")
    )
    assert copied == ["shared", "services/orchestrator"]


@pytest.mark.parametrize("service", SERVICES)
def test_an_image_holds_one_service_with_its_imports_and_no_secret_or_command(
    deployed,
    service,
    sign_in,  # noqa: F811
):
    image, _, env = deployed[service]
    assert [path.name for path in image.glob("deps/workspace/services/*")] == [service]
    assert list(image.glob("deps/**/.env")) == []
    assert command_line_code(image) == []
    # Before the server is installed, whose own dependencies could hide a missing one.
    code = f"import {service}.graph, bulkheads; print(bulkheads.__file__)"
    found = run(image / "venv/bin/python", "-c", code, cwd=image, env=OUTSIDE | env | sign_in)
    assert found.startswith(str(image))


def test_no_services_role_opens_another_services_databases(deployed):
    for variable in ("BULKHEADS_DATABASE_URL", "POSTGRES_URI"):
        own, other = (deployed[name][2][variable] for name in ("reports", "orders"))
        psycopg.connect(own).close()
        with pytest.raises(psycopg.OperationalError, match="permission denied for database"):
            psycopg.connect(own, dbname=other.rpartition("/")[2])


@pytest.fixture
def orchestrator(deployed, sign_in, tmp_path):  # noqa: F811
    processes = []
    try:
        for name, (image, port, secrets) in deployed.items():
            add_server(image)
            command = [str(image / "venv/bin/langgraph"), "dev", "--no-browser", "--no-reload"]
            command += ["--host", "127.0.0.1", "--port", str(port), "--n-jobs-per-worker", "4"]
            env = secrets | sign_in | QUIET | {"BULKHEADS_EMBEDDINGS": "none", "HOME": str(image)}
            env |= {"LANGSMITH_TRACING": "false"}
            del env["POSTGRES_URI"], env["DATABASE_URL"]  # the development server has no Postgres
            url = f"http://127.0.0.1:{port}"
            processes.append(Process.start(name, url, command, image, env, image / "log"))
        Fleet(tmp_path, runtime="dev").wait(processes)
        yield processes[0].url
    finally:
        stop(processes)


async def test_the_services_start_alone_and_answer_a_signed_in_user(orchestrator):
    chat = SdkChat(orchestrator, token("ann"))
    output = await chat.send(
        task("orders", "get_customer"),
        task("knowledge_base", "search", query="returns"),
        task("reports", "my_spending", group_by="status"),
    )
    assert statuses(output) == ["refused", "ok", "ok"], output["results"]
    assert "no customer ann" in output["results"][0]["answer"]  # production has no sample data
    assert output["results"][2]["data"]["as_of"]  # so reports has read the feed, with its own key
