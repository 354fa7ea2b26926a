"""A stand-in for `docker compose up`: each container's command, as a process on loopback."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import yaml

from bulkheads_tools.local.process import Process, free_ports, stop
from tests.fleets import SHELL, need
from tests.packaging.aegra_images import build
from tests.packaging.shell import run

_START_SECONDS = 300


def read_compose(file):
    """The containers as Compose itself reads them, secrets included. It needs no engine."""
    need("docker-compose")
    config = run("docker-compose", "--file", file, "--profile", "*", "config", env=SHELL)
    return yaml.safe_load(config)["services"]


class Containers:
    """Only host names, ports, paths and the address to listen on differ from the Compose file."""

    def __init__(self, file, folder, postgres_port):
        self.config, self.images, self.processes = read_compose(file), {}, {}
        first = free_ports(len(self.config))
        self.ports = {name: port for port, name in enumerate(self.config, first)}
        self.ports["postgres"] = postgres_port
        self._folder = folder

    def build(self, *names):
        def one(name):
            how = self.config[name]["build"]
            context = self._folder / how["context"]
            return build(context, context / how["dockerfile"], self._folder / name, how["args"])

        with ThreadPoolExecutor() as pool:
            self.images |= zip(names, pool.map(one, names), strict=True)

    def up(self, *names):
        """Start these after what they depend on, and wait until their health checks pass."""
        needed = {each for name in names for each in self.config[name].get("depends_on", ())}
        if stores := needed - {"postgres", *self.processes}:
            self.up(*stores)
        checks = {name: self._start(name) for name in names}
        give_up = time.monotonic() + _START_SECONDS
        for name, (check, env) in checks.items():
            process = self.processes[name]
            while subprocess.run(check, env=env, capture_output=True).returncode:
                assert process.handle(), process.last_lines()
                assert time.monotonic() < give_up, process.last_lines()
                time.sleep(0.5)

    def stop(self, *names):
        stop([self.processes.pop(name) for name in names])

    def seen_from(self, name, text):
        """Put loopback addresses for containers' own, which this one must be able to reach."""

        def address(match):
            networks = [set(self.config[each]["networks"]) for each in (name, match[1])]
            assert name == match[1] or networks[0] & networks[1], f"{name} cannot reach {match[1]}"
            return f"127.0.0.1:{self.ports[match[1]]}"

        return re.sub(r"(?<=[/@])([a-z][a-z-]*):(?:8000|6379|5432)\b", address, text)

    def _start(self, name):
        container, port = self.config[name], str(self.ports[name])
        _, *check = container["healthcheck"]["test"]
        if image := self.images.get(name):
            command = container.get("command") or image.command
            command = [{"0.0.0.0": "127.0.0.1", "8000": port}.get(each, each) for each in command]
            check = [each.replace("8000", port) for each in check]
            given = json.loads(self.seen_from(name, json.dumps(container["environment"])))
            env, cwd = image.environment(given), image.path()
        else:
            command = [*container["command"], "--bind", "127.0.0.1", "--port", port]
            check[1:1] = ["-p", port]
            env, cwd = {"PATH": SHELL["PATH"]}, self._folder
        url, log = f"http://127.0.0.1:{port}", self._folder / f"{name}.log"
        self.processes[name] = Process.start(name, url, command, cwd, env, log)
        return check, env
