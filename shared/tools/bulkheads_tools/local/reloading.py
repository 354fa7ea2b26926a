"""Which services an edit has changed."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import watchfiles

from bulkheads.contract import fingerprint
from bulkheads.errors import BulkheadsError
from bulkheads.manifest import manifests_setting, read_manifests
from bulkheads.revision import hash_sources
from bulkheads_tools.local.dev_server import local_config
from bulkheads_tools.local.environment import read_dotenv
from bulkheads_tools.local.fleet import LocalFleet

_WATCHED = ("services", "shared", "deploy/experts")


class Edits:
    """Make it before the services start, so that no edit falls in between."""

    def __init__(self, fleet: LocalFleet, services: Iterable[str]) -> None:
        self._fleet = fleet
        self._known = {service: self._fingerprint(service) for service in services}

    def watch(self) -> Iterator[list[str] | BulkheadsError]:
        """The services that have changed, at least twice a second, or what is wrong with a file."""
        folders = [path for name in _WATCHED if (path := self._fleet.settings.root / name).is_dir()]
        ticks = watchfiles.watch(*folders, step=100, rust_timeout=500, yield_on_timeout=True)
        for number, events in enumerate(ticks):
            try:
                yield self.changed() if events or not number else []
            except BulkheadsError as error:
                yield error

    def changed(self) -> list[str]:
        """The services that differ from when this was last asked."""
        before = self._known
        with suppress(FileNotFoundError):  # a file is being replaced, so another event will follow
            self._known = {service: self._fingerprint(service) for service in before}
        return [service for service in before if self._known[service] != before[service]]

    def _fingerprint(self, service: str) -> str:
        folder = self._fleet.folder(service)
        code = hash_sources(folder / "src", self._shared_package)
        manifests = manifests_setting(read_manifests(self._fleet.settings.root), service)
        return fingerprint(code, manifests, local_config(folder), read_dotenv(folder / ".env"))

    def _shared_package(self, name: str) -> Path | None:
        folder = self._fleet.settings.root / "shared" / name
        return folder if folder.is_dir() else None
