"""A candidate revision on this machine, beside the stable one and on its database."""

from pathlib import Path

from bulkheads.errors import BulkheadsError
from bulkheads.manifest import load_manifests
from bulkheads_tools.local.environment import read_dotenv
from bulkheads_tools.local.fleet import LocalFleet
from bulkheads_tools.local.process import free_ports


def start_candidate(fleet: LocalFleet, expert: str, folder: Path) -> str:
    """Start it in place of any earlier one, and return its URL once it is ready."""
    if expert not in (known := load_manifests(fleet.settings)):
        raise BulkheadsError(f"There is no expert {expert!r}. There are: {', '.join(known)}.")
    folder = folder.expanduser().resolve()
    if not (folder / "langgraph.json").is_file():
        raise BulkheadsError(f"{folder} is not a service's folder: it has no langgraph.json.")
    stop_candidate(fleet, expert)
    # A fresh checkout has no `.env`, and without the stable one's it would get another database.
    own = {"BULKHEADS_REVISION", "PYTHONPATH", *read_dotenv(folder / ".env")}
    stable = read_dotenv(fleet.folder(expert) / ".env")
    env = {name: value for name, value in stable.items() if name not in own}
    url = f"http://127.0.0.1:{free_ports(1)}"
    fleet.wait([fleet.start(expert, url, name=f"{expert}-candidate", folder=folder, env=env)])
    return url


def stop_candidate(fleet: LocalFleet, expert: str) -> None:
    if f"{expert}-candidate" in fleet.processes():
        fleet.stop([f"{expert}-candidate"])
