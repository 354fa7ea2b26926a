"""A workspace's services on new data, free ports and keys of their own, for as long as a block."""

import math
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bulkheads.errors import BulkheadsError
from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import user_token
from bulkheads.manifest import load_manifests, manifests_setting
from bulkheads.settings import WORKERS
from bulkheads_tools.local.fleet import LocalFleet
from bulkheads_tools.local.process import free_ports
from bulkheads_tools.local.settings import CommandSettings

# Whatever the shell or a service's own .env names, none of it is shared with a real fleet.
_UNSET = (
    "DATABASE_URL",
    "REDIS_URL",
    "SIGNING_KEY",
    "TRUSTED_KEYS",
    "OIDC_JWKS_URL",
    "OIDC_ISSUER",
    "WEBHOOK_URL",
)
_NO_RATE_LIMITS = {"REQUESTS_PER_MINUTE": 10**9, "BUSY_TASKS_PER_SECOND": 10**9}
_CALLS_IN_A_ROW = 20
"""How many slow replies of a model a deadline has room for."""
_TOKEN_SECONDS = 30 * 24 * 3600  # its key is deleted with the fleet


class ThrowawayFleet(LocalFleet):
    """It leaves out the experts that run elsewhere, since their data is real.

    With `model_seconds`, every limit on time is raised to let a model's reply take that long.
    """

    def __init__(self, original: LocalFleet, home: Path, model_seconds: float | None) -> None:
        settings = CommandSettings.only(workspace=original.settings.root, home=home)
        super().__init__(settings, original.shell)
        self._model_seconds = model_seconds

    def environment(self, service: str, *where: Any, **how: Any) -> dict[str, str]:
        local = self.services()
        manifests = {n: each for n, each in load_manifests(self.settings).items() if n in local}
        for each in (each for each in manifests.values() if each.sealed):
            each.shares_with = [name for name in each.shares_with if name in local]
            each.callers = {name: may for name, may in each.callers.items() if name in local}
        own: dict[str, object] = {**dict.fromkeys(_UNSET, ""), **_NO_RATE_LIMITS}
        if self._model_seconds:
            deadline = math.ceil(self._model_seconds * _CALLS_IN_A_ROW)
            own["MODEL_TIMEOUT_SECONDS"] = self._model_seconds
            own["REQUEST_DEADLINE_SECONDS"] = own["APPROVAL_SECONDS"] = deadline
            for manifest in manifests.values():
                slow = {"deadline_seconds": deadline, "max_in_flight": WORKERS}
                manifest.limits = manifest.limits.model_copy(update=slow)
        own["MANIFESTS"] = manifests_setting(manifests, service)
        ours = {f"BULKHEADS_{name}": str(value) for name, value in own.items()}
        return super().environment(service, *where, **how) | ours

    def token(
        self, user: str, role: str | None = "customer", claims: Mapping[str, Any] | None = None
    ) -> str:
        return user_token(Keyring(self.settings), user, role, seconds=_TOKEN_SECONDS, claims=claims)


@contextmanager
def throwaway_fleet(
    original: LocalFleet, imports: Sequence[tuple[str, Path]], model_seconds: float | None
) -> Iterator[ThrowawayFleet]:
    """Start one. A service has the data that `imports` names for it, or else its sample."""
    with tempfile.TemporaryDirectory(prefix="bulkheads-throwaway-") as home:
        fleet = ThrowawayFleet(original, Path(home), model_seconds)
        try:
            for service, path in imports:
                if fleet.run_importer(service, path, stdout=subprocess.DEVNULL):
                    raise BulkheadsError(f"{path} could not be imported into {service}.")
            fleet.up(port=free_ports(len(fleet.services())))
            yield fleet
        finally:
            fleet.stop()
