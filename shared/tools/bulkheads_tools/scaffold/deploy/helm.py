"""Values for the `langgraph-cloud` chart, one release per service, and what its pods may do."""

from typing import Any

from bulkheads.settings import ORCHESTRATOR, WORKERS
from bulkheads_tools.scaffold.deploy.plan import GRACE_SECONDS, PORT, READY, USER, Plan, hyphenated

_SERVER = "bulkheads/service"
_REDIS = "bulkheads/redis-of"
_REDIS_ACCOUNT = "bulkheads.redis"
_PAUSE_SECONDS = 5
"""A pod that is to stop serves for this long, while the cluster stops sending it requests."""


def values(plan: Plan, service: str) -> dict[str, Any]:
    name = hyphenated(service)
    release = f"bulkheads-{name}"
    redis = f"redis://{release}-redis:6379"
    settings = plan.environment(service, "http://bulkheads-{}-api-server", redis)
    return {
        "fullnameOverride": release,
        "images": {"apiServerImage": {"repository": release, "tag": "latest"}},
        "config": {"existingSecretName": "langgraph-license", "numberOfJobsPerWorker": WORKERS},
        "ingress": {"enabled": service == ORCHESTRATOR},
        "studio": {"enabled": False},
        "apiServer": _api_server(name, settings),
        # The orchestrator refuses to start with its runs in other pods than its routes.
        "queue": {"enabled": False} if service == ORCHESTRATOR else _queue(name, settings),
        "postgres": {"external": {"enabled": True, "existingSecretName": release}},
        "redis": {
            "serviceAccount": {"create": False, "name": _REDIS_ACCOUNT},
            "deployment": {"labels": {_REDIS: name}, **_confined(999, "256Mi", "1Gi")},
        },
    }


def _api_server(name: str, settings: dict[str, str]) -> dict[str, Any]:
    pods = _pods(name, settings, ready=READY, alive="/health")
    pods["service"] = {"type": "ClusterIP"}
    deployment = pods["deployment"]
    for probe in ("readinessProbe", "livenessProbe"):
        deployment[probe]["exec"] = None  # or Helm would keep the chart's action beside ours
    deployment["lifecycle"] = {"preStop": {"exec": {"command": ["sleep", str(_PAUSE_SECONDS)]}}}
    return pods


def _queue(name: str, settings: dict[str, str]) -> dict[str, Any]:
    """These pods run only with `queue.enabled`, and serve none of our routes."""
    return _pods(name, settings, ready="/ok", alive="/ok?check_db=0")


def _pods(name: str, settings: dict[str, str], *, ready: str, alive: str) -> dict[str, Any]:
    """What a service's API and queue pods share. The label gives both its network policies."""
    return {
        "containerPort": PORT,
        "serviceAccount": {"create": False, "name": f"bulkheads-{name}"},
        "pdb": {"enabled": True},
        "deployment": {
            "replicaCount": 2,
            "labels": {_SERVER: name},
            "envFrom": [{"secretRef": {"name": f"bulkheads-{name}"}}],
            "extraEnv": [{"name": key, "value": value} for key, value in settings.items()],
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            # The chart gives each probe only one second.
            "startupProbe": {"timeoutSeconds": 5, "failureThreshold": 30},
            "readinessProbe": _probe(ready, failures=2),
            "livenessProbe": _probe(alive, failures=6),
            **_confined(USER, "512Mi", "1Gi"),
        },
    }


def _probe(path: str, *, failures: int) -> dict[str, Any]:
    action = {"httpGet": {"path": path, "port": PORT}}
    return action | {"timeoutSeconds": 5, "failureThreshold": failures}


def _confined(user: int, memory: str, most_memory: str) -> dict[str, Any]:
    return {
        "podSecurityContext": {
            "runAsNonRoot": True,
            "runAsUser": user,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "resources": {
            "requests": {"cpu": "250m", "memory": memory},
            "limits": {"cpu": "1000m", "memory": most_memory},
        },
    }


def service_accounts(plan: Plan) -> list[dict[str, Any]]:
    """The chart's own accounts give each pod a token for the cluster, whatever the values say."""
    names = [f"bulkheads-{hyphenated(service)}" for service in plan.services]
    return [
        {
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": {"name": name},
            "automountServiceAccountToken": False,
        }
        for name in (*names, _REDIS_ACCOUNT)
    ]


def network_policies(plan: Plan) -> list[dict[str, Any]]:
    """Who may connect to each pod. Where a pod may connect to outside the fleet is left open."""
    not_ours = [{"key": label, "operator": "DoesNotExist"} for label in (_SERVER, _REDIS)]
    outsiders = [{"namespaceSelector": {}, "podSelector": {"matchExpressions": not_ours}}]
    policies = []
    for service in plan.services:
        name = hyphenated(service)
        callers = outsiders if service == ORCHESTRATOR else _servers(plan.callers(service))
        policies += [
            _policy(f"server-{name}", {_SERVER: name}, callers, PORT),
            _policy(f"redis-{name}", {_REDIS: name}, _servers([service]), 6379),
        ]
    return policies


def _servers(services: list[str]) -> list[dict[str, Any]]:
    return [{"podSelector": {"matchLabels": {_SERVER: hyphenated(name)}}} for name in services]


def _policy(name: str, labels: dict[str, str], peers: list[Any], port: int) -> dict[str, Any]:
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": f"bulkheads-{name}"},
        "spec": {
            "podSelector": {"matchLabels": labels},
            "policyTypes": ["Ingress"],
            "ingress": [{"from": peers, "ports": [{"port": port}]}],
        },
    }
