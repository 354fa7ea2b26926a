"""The doctor's checks over the network: the services, and the model's endpoint."""

from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

import httpx

from bulkheads.errors import BulkheadsError
from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import task_token
from bulkheads.manifest import Manifest
from bulkheads.models.chat import chat_model
from bulkheads.settings import ORCHESTRATOR, Settings
from bulkheads_tools.checks.doctor.finding import Finding, fault
from bulkheads_tools.local.fleet import LocalFleet
from bulkheads_tools.local.process import port_is_free

_SECONDS = 30
_MODEL_FAULTS = {
    401: "Set OPENAI_API_KEY to a key that it accepts.",
    403: "Set OPENAI_API_KEY to a key that may use this model.",
    404: "Check BULKHEADS_MODEL, and that OPENAI_BASE_URL ends as the provider says, often in /v1.",
    429: "Check the account's quota and rate limit.",
    None: "Start the model's server, or correct OPENAI_BASE_URL.",
}


def reachability(fleet: LocalFleet, manifests: Mapping[str, Manifest]) -> Iterator[Finding]:
    started, resting = fleet.processes(), []
    for name, url in fleet.urls().items():
        address, health = urlsplit(url), fleet.health(url)
        ours = fleet.folder(name).is_dir() and address.hostname in ("127.0.0.1", "localhost")
        if health and health.get("name") == name:
            if name in manifests and (why := _turns_us_away(fleet, name, url)):
                what = f"{name} does not accept the orchestrator's key. {why}"
                yield fault("keys", what, "Check its BULKHEADS_TRUSTED_KEYS, and restart it.")
        elif name in started:
            mend = f"Read {started[name].log}, then run `bulkheads up --detach {name}`."
            yield fault("reachability", f"{name} was started, and does not answer.", mend)
        elif health or (ours and not port_is_free(address.port or 80)):
            what = f"Something other than {name} is at {url}."
            yield fault("reachability", what, "Stop it, or use `bulkheads up --port PORT`.")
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


def models(environments: Mapping[str, Mapping[str, str]]) -> Iterator[Finding]:
    """Send each model in use one short request, through the client that the services use."""
    users: dict[tuple[str | None, ...], list[str]] = {}
    for service, env in environments.items():
        names = ("BULKHEADS_MODEL", "OPENAI_BASE_URL", "OPENAI_API_KEY")
        users.setdefault(tuple(env.get(name) or None for name in names), []).append(service)
    for (model, url, key), services in users.items():
        who = ", ".join(services)
        given = {"model": model, "openai_base_url": url, "openai_api_key": key}
        try:
            if chat := chat_model(Settings.only(**given, model_timeout_seconds=_SECONDS)):
                chat.invoke("Reply with OK.")
            else:
                what = f"None is set for {who}: requests are matched offline."
                yield Finding("model", "note", what, "For real users, set BULKHEADS_MODEL in .env.")
        except Exception as error:  # its text is left out, since providers quote the key in it
            status = getattr(error, "status_code", None)
            how = f"HTTP {status}" if status else type(error).__name__
            mend = _MODEL_FAULTS.get(status, "Check BULKHEADS_MODEL and the provider's status.")
            yield fault("model", f"{model}, the model of {who}, gave {how}.", mend)
