"""The doctor's checks of a project's files: settings, manifests and keys."""

from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches

from bulkheads.errors import BulkheadsError
from bulkheads.identity.keys import Keyring, public_half
from bulkheads.manifest import Manifest, load_manifests
from bulkheads.orchestrator.settings import MEND_DEADLINE, overlong_deadlines
from bulkheads.settings import ORCHESTRATOR
from bulkheads_tools.checks.doctor.finding import Finding, fault
from bulkheads_tools.checks.doctor.probe import Probe, variables
from bulkheads_tools.local.environment import OWN_SECRETS, read_dotenv
from bulkheads_tools.local.fleet import LocalFleet
from bulkheads_tools.scaffold.deploy import stale_deploy_files
from bulkheads_tools.scaffold.workspace import locked, package_of


def settings(fleet: LocalFleet, probes: Mapping[str, Probe]) -> Iterator[Finding]:
    known = variables().union(*(each.variables for each in probes.values()))
    known |= {each.token_env for each in load_manifests(fleet.settings).values()}
    own = {name: read_dotenv(fleet.folder(name) / ".env") for name in probes}
    places = {".env or the shell": fleet.shell} | {f"services/{n}/.env": own[n] for n in own}
    for place, values in places.items():
        for name in values:
            if name.startswith("BULKHEADS_") and name not in known:
                what = f"{name}, in {place}, is read by nothing."
                yield fault("settings", what, _instead(name, known))
    for name in OWN_SECRETS:
        if fleet.shell.get(name):
            what = f"{name} is in .env or the shell, from where no service is given it."
            yield fault("settings", what, "Move it to services/NAME/.env.")
        holders: dict[str, str] = {}
        for service, values in own.items():
            if values.get(name) and (first := holders.setdefault(values[name], service)) != service:
                what = f"{first} and {service} have the same {name}."
                yield fault("settings", what, "Give each its own, or they are not isolated.")


def manifests(
    fleet: LocalFleet, manifests: Mapping[str, Manifest], probes: Mapping[str, Probe]
) -> Iterator[Finding]:
    root = fleet.settings.root
    for config in sorted(root.glob("services/*/langgraph.json")):
        if (name := config.parent.name) not in (ORCHESTRATOR, *manifests):
            what = f"services/{name} has no manifest, so nothing starts or calls it."
            yield fault("manifests", what, f"Add deploy/experts/{name}.toml.")
    addresses: dict[str, str] = {}
    for name, url in fleet.urls().items():
        if (first := addresses.setdefault(url.rstrip("/"), name)) != name:
            what = f"{first} and {name} are both at {url}."
            yield fault("manifests", what, f"Change `url` in deploy/experts/{name}.toml.")
    for name, manifest in manifests.items():
        file = f"deploy/experts/{name}.toml"
        for other in sorted(set(manifest.handoffs) - manifests.keys()):
            what = f"{file} hands off to {other}, which is no expert."
            yield fault("manifests", what, _instead(other, manifests))
        for operation, scope in (probes[name].scopes if name in probes else {}).items():
            if scope not in manifest.granted:
                what = f"Nobody may use {name}'s {operation}."
                yield fault("manifests", what, f'Grant "{scope}" to a role or a caller in {file}.')
    if ORCHESTRATOR in probes:
        for warning in overlong_deadlines(manifests, probes[ORCHESTRATOR].request_seconds):
            yield Finding("manifests", "note", warning, MEND_DEADLINE)
    if stale := stale_deploy_files(root):
        what = f"{stale[0].relative_to(root)} is behind the manifests."
        yield fault("manifests", what, "Run `bulkheads deploy-files`.")
    if unlocked := set(map(package_of, fleet.services())) - locked(root, "editable"):
        what = f"uv.lock lacks {', '.join(sorted(unlocked))}, so no image can be built."
        yield Finding("manifests", "note", what, "Run `make setup`.")


def keys(fleet: LocalFleet) -> Iterator[Finding]:
    """The development keys. Those in settings are checked as each service loads."""
    keyring = Keyring(fleet.settings.model_copy(update={"trusted_keys": None}))
    for path in [] if fleet.settings.production else sorted(fleet.home.glob("keys/*.key")):
        renew = f"Delete {path}: a new one is made when it is next needed."
        try:
            if public_half(path.read_text(errors="replace")) not in keyring.public_keys(path.stem):
                yield fault("keys", f"The public half of {path.name} is missing.", renew)
        except BulkheadsError:
            yield fault("keys", f"{path.name} is not a private key.", renew)
        if path.stat().st_mode & 0o077:
            yield fault("keys", f"Others may read {path.name}.", f"Run `chmod 600 {path}`.")


def _instead(name: str, known: Collection[str]) -> str:
    near = get_close_matches(name, known, n=1, cutoff=0.8)
    return f"Write {near[0]}, or remove it." if near else "Remove it."
