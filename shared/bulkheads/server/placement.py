"""Where the server executes runs: some of its settings put them out of a service's reach."""

import logging
from collections.abc import Mapping

from bulkheads.errors import BulkheadsError
from bulkheads.settings import ORCHESTRATOR, WORKERS

logger = logging.getLogger(__name__)

_UNSEEN = (
    "its turns run in other processes, where /fleet/metrics, the display of the circuit breakers "
    "and BULKHEADS_MAX_RUNS cannot see them"
)
_NO_WORKERS = {
    "N_JOBS_PER_WORKER": f"Set it to {WORKERS} or, on Helm, set queue.enabled=false.",
    "WORKER_COUNT": "Unset it.",
}
"""The settings that leave a server no workers at 0, each with its fix. The second is Aegra's."""
_SET_BY_THE_PLATFORM = "LANGSMITH_HOST_PROJECT_ID"


def check_placement(service: str, environment: Mapping[str, str]) -> None:
    """Raise if runs get event loops of their own, or the orchestrator's get other processes.

    An expert's runs may be in any process, as they may be on any replica. The Platform does not
    let its customers choose, so there the orchestrator only warns.
    """
    if environment.get("BG_JOB_ISOLATED_LOOPS", "").lower() in ("true", "1"):
        raise BulkheadsError(
            f"{service} will not start with BG_JOB_ISOLATED_LOOPS: its runs share connections "
            "that work on only one event loop. Unset it, and move any blocking call into "
            "asyncio.to_thread."
        )
    setting = next((name for name in _NO_WORKERS if environment.get(name) == "0"), None)
    if service != ORCHESTRATOR or setting is None:
        return
    if not environment.get(_SET_BY_THE_PLATFORM):
        raise BulkheadsError(
            f"{service} will not start with {setting}=0: {_UNSEEN}. {_NO_WORKERS[setting]} "
            "For more capacity, add replicas."
        )
    logger.warning("The Platform has split the %s, so %s.", service, _UNSEEN)
