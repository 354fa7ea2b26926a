"""Where a workspace's services are: their folders, and their addresses on this machine."""

import json
from pathlib import Path
from urllib.parse import urlsplit

from bulkheads.errors import BulkheadsError
from bulkheads.manifest import ADDRESSES_FILE, load_manifests, local_addresses
from bulkheads.settings import ORCHESTRATOR, ORCHESTRATOR_PORT
from bulkheads_tools.local.process import free_ports, port_is_free
from bulkheads_tools.local.settings import CommandSettings


class Layout:
    def __init__(self, settings: CommandSettings) -> None:
        self.settings = settings
        self.home = settings.home_dir

    def folder(self, service: str) -> Path:
        return self.settings.root / "services" / service

    def services(self) -> list[str]:
        """Those with code here. An expert that has only a manifest runs somewhere else."""
        if not self.folder(ORCHESTRATOR).is_dir():
            raise BulkheadsError(
                f"{self.settings.root} is not a Bulkheads workspace: it has no services/"
                "orchestrator. Go to one, or make one with `bulkheads init`."
            )
        return [name for name in self.urls() if self.folder(name).is_dir()]

    def urls(self) -> dict[str, str]:
        usual = f"http://127.0.0.1:{ORCHESTRATOR_PORT}"
        own = local_addresses(self.settings).get(ORCHESTRATOR, usual)
        experts = {name: each.url for name, each in load_manifests(self.settings).items()}
        return {ORCHESTRATOR: self.settings.url or own} | experts

    def check_service(self, name: str) -> None:
        if name not in (known := self.services()):
            raise BulkheadsError(f"There is no service {name!r}. There are: {', '.join(known)}.")

    def _assign_addresses(self, port: int | None, running: set[str]) -> None:
        path = self.home / ADDRESSES_FILE
        if port is None or (port == 0 and running):
            return
        port = port or free_ports(len(self.services()))
        urls = {name: f"http://127.0.0.1:{port + n}" for n, name in enumerate(self.services())}
        if any(self.urls()[name] != urls[name] for name in running if name in urls):
            raise BulkheadsError("The fleet is running on other ports. Run `bulkheads down` first.")
        self._make_folder(self.home)
        path.write_text(json.dumps(urls))

    def _make_folder(self, folder: Path) -> None:
        self.home.mkdir(parents=True, exist_ok=True, mode=0o700)
        folder.mkdir(parents=True, exist_ok=True)


def check_port(service: str, url: str) -> None:
    address = urlsplit(url)
    if address.hostname not in ("127.0.0.1", "localhost") or not address.port:
        raise BulkheadsError(f"{service} belongs at {url}, not on this machine. Give --port.")
    if not port_is_free(address.port):
        raise BulkheadsError(
            f"Port {address.port}, which {service} needs, is taken. Stop what uses it, or choose "
            "other ports with --port."
        )
