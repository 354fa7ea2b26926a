"""A private Postgres and Redis, from the programs on this machine, with data in the home folder."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

from bulkheads.errors import BulkheadsError
from bulkheads_tools.local.process import Process, as_user, stop


def program(name: str) -> Path | None:
    """From PATH or, since Debian leaves Postgres's server off it, from its newest version there."""
    if found := shutil.which(name):
        return Path(found)
    debian = Path("/usr/lib/postgresql").glob(f"*/bin/{name}")
    return max(debian, key=lambda path: float(path.parts[-3]), default=None)


def _required(name: str, setting: str) -> Path:
    if found := program(name):
        return found
    raise BulkheadsError(f"The program {name} is not installed. Install it, or set {setting}.")


class Backing:
    def __init__(self, home: Path) -> None:
        self._folder = home / "backing"
        self._logs = home / "logs"

    def process(self, name: str) -> Process | None:
        """`postgres` or `redis`, if it is running."""
        path = self._folder / f"{name}.json"
        process = Process.model_validate_json(path.read_bytes()) if path.exists() else None
        return process if process and process.handle() else None

    def start_postgres(self, port: int, password: str) -> Process:
        initdb = _required("initdb", "BULKHEADS_POSTGRES_URL").resolve()
        user = _postgres_user()
        folder = self._postgres_folder(user)
        if not (folder / "data").exists():
            _create_cluster(initdb, folder, password, user)
        command = [str(initdb.with_name("postgres")), "-D", "data", "-h", "127.0.0.1"]
        command += ["-p", str(port), "-k", "", "-N", "600"]
        return self._start("postgres", port, command, folder, user)

    def start_redis(self, port: int, password: str) -> Process:
        server = _required("redis-server", "BULKHEADS_REDIS_URL")
        folder = self._folder / "redis"
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not (folder / "users.acl").exists():
            (folder / "users.acl").write_text(f"user default on >{password} ~* &* +@all\n")
        command = [str(server), "--bind", "127.0.0.1"]
        command += ["--port", str(port), "--save", "", "--aclfile", "users.acl"]
        return self._start("redis", port, command, folder, None)

    def stop(self) -> None:
        stop(filter(None, map(self.process, ["postgres", "redis"])))

    def _start(
        self, name: str, port: int, command: list[str], folder: Path, user: str | None
    ) -> Process:
        url, log = f"{name}://127.0.0.1:{port}", self._logs / f"{name}.log"
        process = Process.start(name, url, command, folder, {"LC_ALL": "C"}, log, user=user)
        (self._folder / f"{name}.json").write_text(process.model_dump_json())
        return process

    def _postgres_folder(self, user: str | None) -> Path:
        folder = self._folder / "postgres"
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        if user and not folder.exists():  # that user cannot enter root's home folder
            outside = tempfile.mkdtemp(prefix="bulkheads-postgres-", dir="/var/tmp")
            shutil.chown(outside, user)
            folder.unlink(missing_ok=True)
            folder.symlink_to(outside)
        folder.mkdir(exist_ok=True, mode=0o700)
        return folder.resolve()


def _postgres_user() -> str | None:
    """Postgres will not run as root."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres").pw_name
    except KeyError:
        return "nobody"


def _create_cluster(initdb: Path, folder: Path, password: str, user: str | None) -> None:
    shutil.rmtree(folder / "new", ignore_errors=True)
    (folder / "password").write_text(password)
    if user:
        shutil.chown(folder / "password", user)
    options = ["--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
    command = [str(initdb), "new", "--encoding=UTF8", "--no-locale", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **as_user(user))
    (folder / "password").unlink()
    if done.returncode:
        raise BulkheadsError(f"Postgres could not make its data folder: {done.stderr}")
    (folder / "new").rename(folder / "data")
