"""A server process, known by a small file so that a later command can find it."""

import pwd
import random
import socket
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil
from pydantic import BaseModel

from bulkheads_tools.local.logs import readable

_STOP_SECONDS = 20
_RUN_MODULE = (
    "import atexit, gc, runpy, sys; gc.set_threshold(50_000); atexit.register(gc.freeze); "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
)


class Process(BaseModel):
    name: str
    url: str
    pid: int
    created: float
    """With the pid, it tells our process from a later one that was given the same number."""
    log: Path
    log_start: int = 0
    own_url: str | None = None
    """Under Aegra, where replicas share `url`: the address of this one alone."""

    @classmethod
    def start(
        cls,
        name: str,
        url: str,
        command: list[str],
        cwd: Path,
        env: dict[str, str],
        log: Path,
        user: str | None = None,
    ) -> Self:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as output:
            log_start = output.tell()
            child = psutil.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # Ctrl-C reaches us, and we stop it in good order
                **as_user(user),
            )
        created = child.create_time()
        return cls(name=name, url=url, pid=child.pid, created=created, log=log, log_start=log_start)

    def handle(self) -> psutil.Process | None:
        """The running process, or None if it has ended."""
        with suppress(psutil.Error):
            found = psutil.Process(self.pid)
            if abs(found.create_time() - self.created) < 2 and found.status() != "zombie":
                return found
        return None

    def last_lines(self, count: int = 15) -> str:
        """The end of its log."""
        written = self.log.read_bytes()[self.log_start :].decode(errors="replace").splitlines()
        lines = "\n".join(map(readable, written[-count:])).splitlines()
        return "\n".join(line[:600] for line in lines[-count:])


def as_module(name: str) -> list[str]:
    """As Python's `-m`, which spends a third of a short run seeking garbage in the imports."""
    return ["-c", _RUN_MODULE, name]


def as_user(name: str | None) -> dict[str, Any]:
    """`Popen`'s arguments for running as this user, with none of our groups."""
    return {"user": name, "group": pwd.getpwnam(name).pw_gid, "extra_groups": []} if name else {}


def stop(processes: Iterable[Process], *, kill: bool = False) -> None:
    """Ask them all to end, and kill what has not after a while."""
    running = [handle for process in processes if (handle := process.handle())]
    family = list(running)
    for handle in running:
        with suppress(psutil.Error):
            family += handle.children(recursive=True)
            if not kill:
                handle.terminate()
                handle.resume()  # a frozen process cannot act on the request
    _wait(running, 0 if kill else _STOP_SECONDS)
    for handle in family:
        with suppress(psutil.Error):
            handle.kill()
    _wait(family, 5)


def _wait(handles: list[psutil.Process], seconds: float) -> None:
    # In short spells: a zombie that nobody reaps has ended, though psutil would wait for it.
    for _ in range(int(seconds * 10)):
        _, alive = psutil.wait_procs(handles, timeout=0.1)
        if not any(map(_is_running, alive)):
            return


def _is_running(handle: psutil.Process) -> bool:
    with suppress(psutil.Error):
        # It shows as a zombie once its first thread has gone, while the rest still hold its port.
        return handle.status() != "zombie" or handle.num_threads() > 1
    return False


def port_is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except (OSError, OverflowError):
            return False
    return True


def free_ports(count: int) -> int:
    """The first of `count` free ports in a row, below those that outgoing connections take."""
    while True:
        first = random.SystemRandom().randrange(10_000, 32_000)
        if all(port_is_free(first + offset) for offset in range(count)):
            return first
