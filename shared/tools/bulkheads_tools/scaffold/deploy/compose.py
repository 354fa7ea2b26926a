"""The two Compose files: one for Aegra, and one for LangGraph's image."""

from typing import Any

from bulkheads.settings import ORCHESTRATOR, ORCHESTRATOR_PORT, Settings
from bulkheads_tools.local.aegra import ENVIRONMENT
from bulkheads_tools.scaffold.deploy.plan import (
    GRACE_SECONDS,
    PORT,
    READY,
    USER,
    Deployment,
    Plan,
    hyphenated,
)

# The most connections to Postgres that one server's pools open.
_AEGRA_POOLS = 30 + int(ENVIRONMENT["LANGGRAPH_MAX_POOL_SIZE"])
_LANGGRAPH_POOL = 150
_OUR_CONNECTIONS: int = Settings.model_fields["database_connections"].default + 2
"""A service's own pool, and one for each of the two databases that `/ready` asks."""
_SPARE_CONNECTIONS = 20
"""For an import, a backup, and those that Postgres keeps for its administrator."""

# The image need not have curl, and unlike urllib this ignores a proxy in the environment.
_ASK_IF_READY = (
    f"import http.client, sys; c = http.client.HTTPConnection('127.0.0.1', {PORT}, timeout=5); "
    f"c.request('GET', '{READY}'); sys.exit(c.getresponse().status != 200)"
)


def aegra_compose(plan: Plan) -> dict[str, Any]:
    """For `deploy/aegra/`. It builds its own images, and can start a candidate of each expert."""
    servers = {}
    for each in plan.deployments:
        arguments = {"SERVICE": each.service, "REVISION": "${REVISION:-}"}
        build = {"context": "../..", "dockerfile": "deploy/aegra/Dockerfile", "args": arguments}
        settings = {"REDIS_URL": f"{_redis_url(each)}/0"}
        servers[each] = {"build": build} | _server(plan, each, "..", settings)
    file = _compose(plan, servers, "..", _AEGRA_POOLS)
    # An image has no `bulkheads` command, so an import runs on the host.
    file["services"]["postgres"]["ports"] = ["127.0.0.1:${POSTGRES_PORT:-2019}:5432"]
    return {"name": "bulkheads-aegra"} | file


def langgraph_compose(plan: Plan) -> dict[str, Any]:
    """For `deploy/`. Its images come from `langgraph build`."""
    servers = {}
    for each in map(Deployment, plan.services):
        image = f"bulkheads-{hyphenated(each.service)}:${{TAG:-latest}}"
        settings = {
            "BULKHEADS_REVISION": "${TAG:-latest}",
            "REDIS_URI": f"{_redis_url(each)}/0",
            "LANGGRAPH_CLOUD_LICENSE_KEY": "${LANGGRAPH_CLOUD_LICENSE_KEY:-}",
        }
        servers[each] = {"image": image} | _server(plan, each, ".", settings)
    return {"name": "bulkheads"} | _compose(plan, servers, ".", _LANGGRAPH_POOL)


def _compose(
    plan: Plan, servers: dict[Deployment, dict[str, Any]], deploy: str, server_pool: int
) -> dict[str, Any]:
    """Add the stores and the networks. `deploy` is the path from the file to `deploy/`."""
    # Containers reach only those they share a network with: one for each edge, and one for each
    # service's data and its way out to the model.
    edges = {
        f"{hyphenated(caller)}.to.{hyphenated(service)}": (caller, service)
        for service in plan.services
        for caller in plan.callers(service)
    }
    containers: dict[str, Any] = {}
    for each, server in servers.items():
        own = _network(each.service)
        networks = [own, *(edge for edge, ends in edges.items() if each.service in ends)]
        on_demand = {"profiles": ["candidates"]} if each.is_candidate else {}
        name = ORCHESTRATOR if each.service == ORCHESTRATOR else _host(each, "expert")
        containers[name] = server | {"networks": networks} | on_demand
        containers[_host(each, "redis")] = _redis() | {"networks": [own]} | on_demand
    own_networks = [_network(service) for service in plan.services]
    connections = len(servers) * (server_pool + _OUR_CONNECTIONS) + _SPARE_CONNECTIONS
    containers["postgres"] = _postgres(deploy, connections) | {"networks": own_networks}
    return {
        "services": containers,
        "networks": {name: {} for name in own_networks} | {e: {"internal": True} for e in edges},
        "volumes": {"postgres": {}},
    }


def _network(service: str) -> str:
    return f"{hyphenated(service)}.data"


def _host(deployment: Deployment, kind: str) -> str:
    prefix = "candidate-" if deployment.is_candidate else ""
    return f"{prefix}{kind}-{hyphenated(deployment.service)}"


def _redis_url(deployment: Deployment) -> str:
    return f"redis://{_host(deployment, 'redis')}:6379"


def _server(
    plan: Plan, deployment: Deployment, deploy: str, server_settings: dict[str, str]
) -> dict[str, Any]:
    service = deployment.service
    settings = plan.environment(service, f"http://expert-{{}}:{PORT}", _redis_url(deployment))
    listen = f"${{LISTEN:-127.0.0.1:{ORCHESTRATOR_PORT}}}"
    exposed = {"ports": [f"{listen}:{PORT}"]} if service == ORCHESTRATOR else {}
    stores = ("postgres", _host(deployment, "redis"))
    return {
        "env_file": [
            f"{deploy}/secrets/{name}" for name in (f"{service}.env", deployment.server_secrets)
        ],
        "environment": {name: value.replace("$", "$$") for name, value in settings.items()}
        | server_settings,
        "depends_on": {name: {"condition": "service_healthy"} for name in stores},
        **exposed,
        "stop_grace_period": f"{GRACE_SECONDS}s",
        **_confined(str(USER), "1g", ["python", "-c", _ASK_IF_READY]),
    }


def _redis() -> dict[str, Any]:
    return {
        "image": "redis:7",
        "command": ["redis-server", "--save", ""],
        **_confined("redis", "1g", ["redis-cli", "ping"]),
    }


def _postgres(deploy: str, connections: int) -> dict[str, Any]:
    memory = f"{1024 + 3 * connections}m"  # each connection is a process
    return {
        "image": "pgvector/pgvector:pg16",
        "command": ["postgres", "-c", f"max_connections={connections}"],
        "env_file": [f"{deploy}/secrets/postgres/passwords.env"],
        "volumes": [
            "postgres:/var/lib/postgresql/data",
            f"{deploy}/postgres.sql:/docker-entrypoint-initdb.d/postgres.sql:ro",
        ],
        **_confined("postgres", memory, ["pg_isready", "--host", "127.0.0.1"]),
    }


def _confined(user: str, memory: str, probe: list[str]) -> dict[str, Any]:
    return {
        "user": user,
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges:true"],
        "cpus": 1,
        "mem_limit": memory,
        "restart": "unless-stopped",
        "healthcheck": {"test": ["CMD", *probe], "interval": "10s", "start_period": "120s"},
    }
