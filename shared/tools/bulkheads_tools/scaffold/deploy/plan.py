"""What is deployed, and who calls whom: the facts that every file in `deploy/` is made from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bulkheads.manifest import Manifest, manifests_setting, read_manifests
from bulkheads.settings import ORCHESTRATOR

PORT = 8000
USER = 10001
READY = "/ready"
GRACE_SECONDS = 200
"""How long a server may take to stop. LangGraph's drains its runs for up to 180 seconds."""
PRODUCTION = {
    "BULKHEADS_ENV": "production",
    "HOME": "/tmp",  # the user is not root, and has no other folder to write in
}


@dataclass(frozen=True)
class Deployment:
    """A service's stable revision, or the candidate that runs beside it during a rollout."""

    service: str
    is_candidate: bool = False

    @property
    def server_database(self) -> str:
        """Threads and runs are kept apart, since the server's tables and ours share some names."""
        return f"{'candidate' if self.is_candidate else 'langgraph'}_{self.service}"

    @property
    def server_secrets(self) -> str:
        """The file in `deploy/secrets/` that has the URL of that database."""
        return f"{self.service}.{'candidate' if self.is_candidate else 'server'}.env"


@dataclass(frozen=True)
class Plan:
    manifests: dict[str, Manifest]
    services: list[str]
    """Those with code in the workspace. An expert with only a manifest runs somewhere else."""

    @classmethod
    def read(cls, root: Path) -> Self:
        manifests = read_manifests(root)
        here = [name for name in manifests if (root / "services" / name).is_dir()]
        return cls(manifests, [ORCHESTRATOR, *here])

    @property
    def deployments(self) -> list[Deployment]:
        """Every service, and then a candidate of each expert."""
        experts = [name for name in self.services if name != ORCHESTRATOR]
        candidates = [Deployment(name, is_candidate=True) for name in experts]
        return [*map(Deployment, self.services), *candidates]

    def callers(self, service: str) -> list[str]:
        """The deployed services that may call this one."""
        manifest = self.manifests.get(service)
        return [name for name in self.services if manifest and manifest.ceiling(name) is not None]

    def environment(self, service: str, address: str, redis: str) -> dict[str, str]:
        """A container's settings that are not secret. `address` has `{}` for an expert's name."""
        moved = {
            name: manifest.model_copy(update={"url": address.format(hyphenated(name))})
            for name, manifest in self.manifests.items()
            if name in self.services
        }
        return PRODUCTION | {
            "BULKHEADS_MANIFESTS": manifests_setting(self.manifests | moved, service),
            **({"BULKHEADS_REDIS_URL": f"{redis}/1"} if service == ORCHESTRATOR else {}),
            "LANGGRAPH_NO_VERSION_CHECK": "true",
        }


def hyphenated(service: str) -> str:
    """Host names and Kubernetes allow no underscore."""
    return service.replace("_", "-")


def own_database(service: str) -> str:
    """The name of a service's database, and of its role."""
    return f"bulkheads_{service}"


def password_variable(service: str) -> str:
    return f"PASSWORD_OF_{service.upper()}"
