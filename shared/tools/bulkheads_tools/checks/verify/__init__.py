"""Trying each guarantee on each service of a running fleet, from outside."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Literal
from urllib.parse import urlencode

from bulkheads.fleet.sdk import bearer, connect
from bulkheads.manifest import Manifest
from bulkheads.settings import ORCHESTRATOR
from bulkheads.version import TOO_OLD, is_too_old
from bulkheads_tools.checks.foreign import UNPROMISED, why_unusable
from bulkheads_tools.checks.verify import orchestrator, sealed, server
from bulkheads_tools.checks.verify.credentials import Credentials
from bulkheads_tools.checks.verify.expert import ExpertChecks
from bulkheads_tools.checks.verify.target import Breach, Door, NothingToTry, Target, Unchecked

Check = Callable[[], Awaitable[str | None]]


@dataclass(frozen=True)
class Finding:
    service: str
    guarantee: str
    outcome: Literal["pass", "breach", "unchecked", "n/a", "foreign"]
    detail: str


async def verify(
    urls: dict[str, str],
    manifests: dict[str, Manifest],
    credentials: Credentials,
    only: Collection[str] = (),
) -> list[Finding]:
    """One finding for each guarantee and each service in `urls`, or for `only` some of them."""

    async def row(name: str) -> list[Finding]:
        manifest = manifests.get(name)
        if manifest and manifest.is_foreign:
            found = await _foreign(name, manifest, credentials)
        else:
            found = await _examine(name, urls[name], manifests, credentials)
        seal = partial(sealed.follow_marker, name, urls.get(ORCHESTRATOR), manifests, credentials)
        return [*found, await _try(name, "sealed", seal)]

    findings: list[Finding] = []
    chosen = dict.fromkeys(only or urls)
    # In turn: the orchestrator's checks erase memory at every expert, which could hide a leak.
    for names in (chosen.keys() & {ORCHESTRATOR}, [n for n in chosen if n != ORCHESTRATOR]):
        findings += chain(*await asyncio.gather(*map(row, names)))
    return findings


async def _foreign(name: str, manifest: Manifest, credentials: Credentials) -> list[Finding]:
    if why := await why_unusable(name, manifest, credentials.settings):
        return [Finding(name, each, "unchecked", why) for each in UNPROMISED]
    return [Finding(name, each, "foreign", detail) for each, detail in UNPROMISED.items()]


async def _examine(
    name: str, url: str, manifests: dict[str, Manifest], credentials: Credentials
) -> list[Finding]:
    if name == ORCHESTRATOR:
        owner, stranger = credentials.users()
        own_doors: list[Door] = [("GET", "/cards", None), *orchestrator.DOORS]
        hint = "With OIDC, set BULKHEADS_PROBE_TOKENS to two probe users' tokens."
    else:
        ceiling = manifests[name].ceiling(ORCHESTRATOR) or ()
        owner, stranger = (credentials.at(name, user, ceiling) for user in credentials.names)
        own_doors = [("GET", "/card", None), ("POST", "/tasks", {"task": {}})]
        hint = "It needs the orchestrator's BULKHEADS_SIGNING_KEY, and the deployed manifests."
    memory = f"/memory?{urlencode({'user': owner.user})}"
    doors = [*own_doors, ("GET", memory, None), *server.DOORS]
    bad = credentials.false(name, owner.token), credentials.misaddressed(name)

    async with connect(url) as client:
        target = Target(name, client.http.client, doors, owner, stranger, *bad)
        checks = _checks(target, manifests, credentials)
        if why := await _why_shut_out(target, hint):
            # Shutting everyone out must not count as passing.
            first = await _try(name, "sign-in", checks["sign-in"])
            found = {each: Finding(name, each, "unchecked", why) for each in checks}
            return list(
                (found | ({"sign-in": first} if first.outcome == "breach" else {})).values()
            )
        try:
            return [await _try(name, guarantee, check) for guarantee, check in checks.items()]
        finally:
            with suppress(Unchecked):
                await target.send(bearer(owner.token), "DELETE", memory)


def _checks(
    target: Target, manifests: dict[str, Manifest], credentials: Credentials
) -> dict[str, Check]:
    own: orchestrator.OrchestratorChecks | ExpertChecks
    if target.name == ORCHESTRATOR:
        own = orchestrator.OrchestratorChecks(target, manifests)
        threads: Check = own.threads
    else:
        own = ExpertChecks(target, manifests[target.name], credentials)
        threads = partial(server.threads, target)
    return {
        "sign-in": partial(server.sign_in, target),
        "audience": partial(server.audience, target),
        "scopes": own.scopes,
        "threads": threads,
        "closed": partial(server.closed, target),
        "memory": own.memory,
        "approval": own.approval,
        "context": own.context,
    }


async def _why_shut_out(target: Target, hint: str) -> str | None:
    try:
        response = await target.send(bearer(target.owner.token), *target.doors[0])
    except Unchecked as error:
        return str(error)
    is_page = response.is_success and "json" not in response.headers.get("content-type", "")
    if is_page or response.status_code in (404, 405):
        return f"Something answers at {target.http.base_url}, but is no Bulkheads service."
    if response.is_success:
        health = await target.send({}, "GET", "/health")
        is_old = health.is_success and is_too_old(health.json().get("version"))
        return f"{target.name} {TOO_OLD}." if is_old else None
    return f"The probe user got {response.status_code}: {response.text[:200]} {hint}"


async def _try(service: str, guarantee: str, check: Check) -> Finding:
    try:
        tried = await check()
    except Breach as breach:
        return Finding(service, guarantee, "breach", str(breach))
    except Unchecked as error:
        return Finding(service, guarantee, "unchecked", str(error))
    except NothingToTry as reason:
        return Finding(service, guarantee, "n/a", str(reason))
    except (ValueError, LookupError, TypeError) as error:
        why = f"Its reply does not follow the contract ({type(error).__name__})."
        return Finding(service, guarantee, "unchecked", why)
    return Finding(service, guarantee, "pass" if tried else "n/a", tried or "Nothing to check.")
