"""What `verify` and `doctor` can say of an agent that we do not run."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import aclosing

import httpx

from bulkheads.errors import BulkheadsError
from bulkheads.fleet.sdk import WrongServer
from bulkheads.manifest import Manifest
from bulkheads.settings import ORCHESTRATOR, Settings
from bulkheads_tools.local.fleet import LocalFleet

_SECONDS = 10
_ITS_OWN = (
    "Whom it lets in, and what it keeps, is its own affair. `memory forget` does not reach it."
)
_IDENTITY = "It is not told who the user is: every task comes under one credential."

UNPROMISED = {
    "sign-in": _ITS_OWN,
    "audience": _IDENTITY,
    "scopes": _IDENTITY,
    "threads": _ITS_OWN,
    "closed": _ITS_OWN,
    "memory": _ITS_OWN,
    "approval": "It may write without asking, or twice. A write that breaks off stays unknown.",
    "context": "It is sent one message. What it spends is in no bill, and under no budget.",
}
"""By the columns of `verify`."""


def use_credentials(fleet: LocalFleet, manifests: Mapping[str, Manifest]) -> None:
    """Take the orchestrator's own credentials for them, which may be in its `.env`."""
    if wanted := {each.token_env for each in manifests.values()} - {""}:
        own = fleet.environment(ORCHESTRATOR)
        os.environ.update({name: own[name] for name in wanted & own.keys()})


async def why_unusable(name: str, manifest: Manifest, settings: Settings) -> str | None:
    from bulkheads.fleet.wire import open_wire  # slow, and most commands call no agent

    if manifest.token_env and not settings.credential(manifest.token_env):
        return f"{manifest.token_env}, which holds the credential for {name}, is not set."
    try:
        wire = open_wire(ORCHESTRATOR, name, manifest, settings)
        async with aclosing(wire):
            await asyncio.wait_for(wire.probe(key=""), _SECONDS)  # it is sent no token of ours
    except BulkheadsError as error:
        return str(error)
    except WrongServer as error:
        return f"{name} is not at {manifest.url}. {error}"
    except httpx.HTTPStatusError as error:
        return f"{name} answers HTTP {error.response.status_code} at {manifest.url}."
    except Exception:
        return f"{name} does not answer at {manifest.url}."
    return None
