"""The doctor's check that each service answers at its address."""

import asyncio
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

import httpx

from bulkheads.errors import BulkheadsError
from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import task_token
from bulkheads.manifest import Manifest
from bulkheads.settings import ORCHESTRATOR
from bulkheads.version import TOO_OLD, is_too_old
from bulkheads_tools.checks.doctor.finding import Finding, fault
from bulkheads_tools.checks.foreign import use_credentials, why_unusable
from bulkheads_tools.local.fleet import LocalFleet
from bulkheads_tools.local.process import port_is_free

_SECONDS = 30


def reachability(fleet: LocalFleet, manifests: Mapping[str, Manifest]) -> Iterator[Finding]:
    started, resting = fleet.processes(), []
    use_credentials(fleet, manifests)
    for name, url in fleet.urls().items():
        if name in manifests and manifests[name].is_foreign:
            if why := asyncio.run(why_unusable(name, manifests[name], fleet.settings)):
                yield fault("reachability", why, f"Check deploy/experts/{name}.toml.")
            continue
        address, health = urlsplit(url), fleet.health(url)
        ours = fleet.folder(name).is_dir() and address.hostname in ("127.0.0.1", "localhost")
        if health and health.get("name") == name:
            if is_too_old(health.get("version")):
                yield fault("reachability", f"{name} {TOO_OLD}.", "Deploy this version there.")
            elif name in manifests and (why := _turns_us_away(fleet, name, url)):
                what = f"{name} does not accept the orchestrator's key. {why}"
                yield fault("keys", what, "Check its BULKHEADS_TRUSTED_KEYS, and restart it.")
        elif name in started:
            mend = f"Read {started[name].log}, then run `bulkheads up --detach {name}`."
            yield fault("reachability", f"{name} was started, and does not answer.", mend)
        elif health or (ours and not port_is_free(address.port or 80)):
            what = f"Something other than {name} is at {url}."
            yield fault("reachability", what, "Stop it, or use `bulkheads up --port PORT`.")
        elif not ours and fleet.answers(url):
            what = f"Something answers at {url}, but is no Bulkheads expert."
            yield fault("reachability", what, f"Correct `url` or `protocol` in {name}'s manifest.")
        elif not ours:
            mend = "Start it there, or correct its address."
            yield fault("reachability", f"{name} does not answer at {url}.", mend)
        else:
            resting.append(name)
    if resting:
        what = f"Not running: {', '.join(resting)}."
        yield Finding("reachability", "fault" if started else "note", what, "Run `bulkheads up`.")


def _turns_us_away(fleet: LocalFleet, expert: str, url: str) -> str | None:
    own = fleet.environment(ORCHESTRATOR).get("BULKHEADS_SIGNING_KEY")
    try:
        key = own or Keyring(fleet.settings).private_key(ORCHESTRATOR)
        token = task_token(
            key, actor=ORCHESTRATOR, audience=expert, user="doctor", scopes=(), seconds=60
        )
        headers = {"Authorization": f"Bearer {token}"}
        reply = httpx.get(f"{url.rstrip('/')}/card", headers=headers, timeout=_SECONDS)
    except (BulkheadsError, httpx.HTTPError):  # no usable key here, which `keys` reports
        return None
    return reply.text[:200] if reply.status_code in (401, 403) else None
