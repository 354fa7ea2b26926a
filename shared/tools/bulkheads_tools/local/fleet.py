"""The services of a workspace, as processes on this machine."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import httpx

from bulkheads.errors import BulkheadsError
from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import user_token
from bulkheads.manifest import ADDRESSES_FILE, check_seals, load_manifests, manifests_setting
from bulkheads.settings import ORCHESTRATOR
from bulkheads.version import TOO_OLD, is_too_old
from bulkheads_tools.local import aegra, dev_server, young_threads
from bulkheads_tools.local.backing import Backing
from bulkheads_tools.local.environment import service_environment
from bulkheads_tools.local.layout import Layout, check_port
from bulkheads_tools.local.logs import service_of
from bulkheads_tools.local.process import Process, as_module, free_ports, stop
from bulkheads_tools.local.settings import CommandSettings, Runtime

if TYPE_CHECKING:
    from bulkheads_tools.local.accounts import Accounts

_START_SECONDS = 180
_CARD_SECONDS = 12
"""A little longer than the orchestrator keeps a card before it asks again."""
_NO_SAMPLE = {"BULKHEADS_SAMPLE_DATA": "false"}


class LocalFleet(Layout):
    """All that it knows is in files under the home folder, so any command can pick it up.

    `shell` is what the services may inherit; `extra` adds variables for single services.
    """

    def __init__(
        self,
        settings: CommandSettings,
        shell: Mapping[str, str],
        extra: Mapping[str, Mapping[str, str]] | None = None,
    ) -> None:
        super().__init__(settings)
        self.shell = shell
        self.extra = dict(extra or {})
        self.backing = Backing(self.home)
        self._http = httpx.Client(timeout=2)
        self._unsaved = self.home / "run" / ORCHESTRATOR / "unsaved"
        """It is there from the orchestrator's start until it is stopped in good order."""

    @property
    def runtime(self) -> Runtime:
        started = any(process.own_url for process in self.processes().values())
        return self.settings.runtime or ("aegra" if started else "dev")

    def processes(self) -> dict[str, Process]:
        """What was started and not yet stopped, running or not."""
        paths = sorted(self.home.glob("processes/*.json"))
        return {path.stem: Process.model_validate_json(path.read_bytes()) for path in paths}

    def up(
        self,
        names: Sequence[str] = (),
        *,
        port: int | None = None,
        empty: bool = False,
        runtime: Runtime | None = None,
        replicas: int = 1,
        on_ready: Callable[[Process], None] = lambda _: None,
    ) -> list[Process]:
        """Start what is not running, side by side. If one fails, those just started are stopped."""
        for name in names:
            self.check_service(name)
        check_seals(load_manifests(self.settings))
        running = {name: p for name, p in self.processes().items() if p.handle()}
        self._choose_runtime(runtime or self.runtime, replicas)
        services = list(dict.fromkeys(names or self.services()))
        # Further replicas wait for the first, since Aegra's migrations must not run side by side.
        firsts = {name: name for name in services}
        others = {f"{name}.{n}": name for name in services for n in range(2, replicas + 1)}
        waves = [{n: s for n, s in wave.items() if n not in running} for wave in (firsts, others)]
        env = _NO_SAMPLE if empty else {}
        started: list[Process] = []
        try:
            self._assign_addresses(port, set(running))
            urls = self.urls()
            for name in services:
                if urls[name] not in {process.url for process in running.values()}:
                    check_port(name, urls[name])
            if self.runtime == "aegra":
                self._accounts().open_servers(self.settings, same=bool(running))
            for wave in waves:
                new = [self.start(s, urls[s], name=name, env=env) for name, s in wave.items()]
                self.wait(new, on_ready)
                started += new
            if ORCHESTRATOR in waves[0] and self.runtime == "dev":
                self._restore_threads()
            self._introduce()
        except BaseException:
            self.stop([name for wave in waves for name in wave])
            raise
        return started

    def restart(
        self, names: Sequence[str], *, empty: bool = False
    ) -> Iterator[Process | BulkheadsError]:
        """Start these processes anew, and yield each once it is ready, or else why it is not.

        One that fails stays on record, so the fleet keeps its addresses and its stores.
        """
        old = [process for name, process in self.processes().items() if name in names]
        self._end(old)
        env = _NO_SAMPLE if empty else {}
        for is_replica in (False, True):  # in waves, as in `up`
            new = []
            for each in (each for each in old if ("." in each.name) == is_replica):
                try:
                    new.append(self.start(service_of(each.name), each.url, name=each.name, env=env))
                except BulkheadsError as error:
                    yield error
            for process in new:
                try:
                    self.wait([process])
                except BulkheadsError as error:
                    self._end([process])
                    yield error
                    continue
                if process.name != ORCHESTRATOR:
                    self._await_card(process)
                elif self.runtime == "dev":
                    self._restore_threads()
                yield process
        self._introduce()

    def start(
        self,
        service: str,
        url: str,
        *,
        name: str | None = None,
        folder: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Process:
        """Start one process of a service. Another replica or revision needs a `name` of its own.

        At the service's own address it is a replica. At another it is a deployment of its own,
        which shares the service's database and keys, but not its threads or its queue.
        """
        name, folder = name or service, folder or self.folder(service)
        run_folder = self.home / "run" / name
        self._make_folder(run_folder)
        port, own_url = urlsplit(url).port or 80, None
        deployment = service if url == self.urls()[service] else name
        if self.runtime == "aegra":
            python = self.settings.aegra_python or aegra.install(self.settings.root)
            self._accounts().create(service, deployment)
            own_port = free_ports(1)
            command = aegra.command(python, folder, run_folder, [port, own_port])
            own_url = f"http://127.0.0.1:{own_port}"
        else:
            command = dev_server.command(folder, run_folder, port)
        environment = self.environment(service, folder, deployment=deployment) | dict(env or {})
        log = self.home / "logs" / f"{name}.log"
        process = Process.start(name, url, command, run_folder, environment, log)
        process.own_url = own_url
        self._make_folder(self.home / "processes")
        (self.home / "processes" / f"{name}.json").write_text(process.model_dump_json())
        return process

    def environment(
        self,
        service: str,
        folder: Path | None = None,
        *,
        alone: bool = False,
        deployment: str | None = None,
    ) -> dict[str, str]:
        shell = {k: v for k, v in self.shell.items() if k != "BULKHEADS_POSTGRES_URL"}
        env = {}
        if self.runtime == "aegra" and (accounts := self._accounts()).postgres:
            env = aegra.ENVIRONMENT | accounts.environment(service, deployment or service)
            shell.pop("BULKHEADS_REDIS_URL", None)
        manifests = load_manifests(self.settings)
        # A foreign agent's credential goes to those who call that agent, whatever its name.
        for variable in {each.token_env for each in manifests.values()} & shell.keys():
            holders = [each for each in manifests.values() if each.token_env == variable]
            if any(each.ceiling(service) is not None for each in holders):
                env[variable] = shell[variable]
            elif variable.startswith("BULKHEADS_"):
                del shell[variable]
        env |= service_environment(service, folder or self.folder(service), shell, alone=alone)
        ours = {
            # The project's own package is then found even before `make setup` has installed it.
            "PYTHONPATH": os.pathsep.join([env["PYTHONPATH"], str(self.settings.root / "shared")]),
            "BULKHEADS_WORKSPACE": str(self.settings.root),
            "BULKHEADS_HOME": str(self.home),
            "BULKHEADS_MANIFESTS": manifests_setting(manifests, service),
            "BULKHEADS_STUDIO": "false",
        }
        return env | ours | dict(self.extra.get(service, {}))

    def run_importer(self, service: str, path: Path, stdout: int | None = None, **how: Any) -> int:
        """Run a service's importer in that service's environment, and return its exit code."""
        module = as_module("bulkheads_tools.local.importer")
        command = [sys.executable, "-P", *module, service, str(path), json.dumps(how)]
        environment = self.environment(service, alone=True)
        return subprocess.run(command, env=environment, stdout=stdout).returncode

    def wait(
        self, processes: Sequence[Process], on_ready: Callable[[Process], None] = lambda _: None
    ) -> None:
        waiting, give_up = list(processes), time.monotonic() + _START_SECONDS
        while waiting:
            time.sleep(0.1)
            for process in list(waiting):
                if self.health(process.own_url or process.url):
                    waiting.remove(process)
                    on_ready(process)
                elif not process.handle() or time.monotonic() > give_up:
                    how = "is still not ready" if process.handle() else "stopped while starting"
                    raise BulkheadsError(
                        f"{process.name} {how}. The end of {process.log}:\n{process.last_lines()}"
                    )

    def stop(self, names: Sequence[str] | None = None) -> list[str]:
        """Stop these processes, or all, and return the names of those that were running."""
        chosen = [p for name, p in self.processes().items() if names is None or name in names]
        running = self._end(chosen)
        for process in chosen:
            (self.home / "processes" / f"{process.name}.json").unlink(missing_ok=True)
        if not self.processes():
            (self.home / ADDRESSES_FILE).unlink(missing_ok=True)
            self.backing.stop()
        return running

    def with_replicas(self, names: Sequence[str]) -> list[str]:
        """The names of these processes, and of their other replicas."""
        return [each for each in self.processes() if {each, each.partition(".")[0]} & {*names}]

    def kill(self, name: str) -> None:
        """End a process as a crash would."""
        stop([self.processes()[name]], kill=True)

    def status(self) -> list[dict[str, Any]]:
        processes, manifests = self.processes(), load_manifests(self.settings)
        rows = []
        for name, url in (self.urls() | {name: p.url for name, p in processes.items()}).items():
            health = self.health(processes[name].own_url or url if name in processes else url)
            pid = processes[name].pid if name in processes and processes[name].handle() else None
            revision = health.get("revision") if health else None
            is_ready = bool(health)
            if name in manifests and manifests[name].is_foreign:
                revision, is_ready = manifests[name].protocol, self.answers(url)
            rows.append(
                {"name": name, "revision": revision, "url": url, "pid": pid, "ready": is_ready}
            )
        return rows

    def health(self, url: str) -> dict[str, Any] | None:
        with suppress(httpx.HTTPError, ValueError):
            return dict(self._http.get(f"{url.rstrip('/')}/health").raise_for_status().json())
        return None

    def orchestrator_url(self) -> str:
        """Its address. Raises if the orchestrator there is too old for this command."""
        health = self.health(url := self.urls()[ORCHESTRATOR]) or {}
        if "revision" in health and is_too_old(health.get("version")):
            raise BulkheadsError(f"The orchestrator at {url} {TOO_OLD}.")
        return url

    def answers(self, url: str) -> bool:
        """Whether any HTTP server is there."""
        with suppress(httpx.HTTPError):
            return not self._http.get(f"{url.rstrip('/')}/health").is_server_error
        return False

    def token(
        self, user: str, role: str | None = "customer", claims: Mapping[str, Any] | None = None
    ) -> str:
        """`BULKHEADS_TOKEN` where it is set; else a development sign-in."""
        if self.settings.token and claims:
            raise BulkheadsError("--claim is for development tokens, and BULKHEADS_TOKEN is set.")
        if self.settings.token:
            return self.settings.token.get_secret_value()
        if self.settings.production:
            raise BulkheadsError(
                "In production, set BULKHEADS_TOKEN to a token from your provider."
            )
        return user_token(Keyring(self.settings), user, role, claims=claims)

    def _end(self, processes: Sequence[Process]) -> list[str]:
        running = [process.name for process in processes if process.handle()]
        stop(processes)
        if ORCHESTRATOR in running:
            self._unsaved.unlink(missing_ok=True)
        return running

    def _accounts(self) -> "Accounts":
        from bulkheads_tools.local.accounts import Accounts  # its drivers are slow to import

        return Accounts.load(self.home)

    def _choose_runtime(self, runtime: Runtime, replicas: int) -> None:
        others = [p for p in self.processes().values() if bool(p.own_url) != (runtime == "aegra")]
        if any(process.handle() for process in others):
            raise BulkheadsError("The fleet is on another runtime. Run `bulkheads down` first.")
        if replicas > 1 and runtime != "aegra":
            raise BulkheadsError("Replicas share Postgres and Redis: add --runtime aegra.")
        if others:  # left by a crash, they would mislead the next command
            self.stop([process.name for process in others])
        self.settings = self.settings.model_copy(update={"runtime": runtime})

    def _restore_threads(self) -> None:
        def sign_in(user: str) -> str:
            return user_token(Keyring(self.settings), user, None, seconds=60)

        if self._unsaved.exists():
            with suppress(httpx.HTTPError, BulkheadsError):
                young_threads.restore(self._unsaved.parent, self.urls()[ORCHESTRATOR], sign_in)
        self._unsaved.touch()

    def _introduce(self) -> None:
        """Have the orchestrator fetch the cards now, so that it knows even an expert that dies."""
        self._known_revisions("customer")

    def _await_card(self, process: Process) -> None:
        """Wait until the orchestrator plans with the card of this expert's new code."""
        manifest = load_manifests(self.settings).get(process.name)
        roles = [role for role, scopes in manifest.roles.items() if scopes] if manifest else []
        revision = (self.health(process.own_url or process.url) or {}).get("revision")
        give_up = time.monotonic() + _CARD_SECONDS
        while roles and time.monotonic() < give_up:
            if self._known_revisions(roles[0]).get(process.name, revision) == revision:
                return
            time.sleep(0.2)

    def _known_revisions(self, role: str) -> dict[str, str]:
        """Those of the orchestrator's cards. Asking makes it fetch any that is missing or old."""
        with suppress(httpx.HTTPError, BulkheadsError):
            headers = {"Authorization": f"Bearer {self.token('bulkheads', role)}"}
            url = f"{self.urls()[ORCHESTRATOR]}/cards"
            cards = self._http.get(url, headers=headers, timeout=10).raise_for_status().json()
            return {card["name"]: card["revision"] for card in cards}
        return {}
