"""Google ADK's fleet, and its client."""

import json
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks.rivals import job
from benchmarks.rivals.sides import Reply
from bulkheads_tools.local import aegra
from bulkheads_tools.local.process import Process, free_ports, stop
from tests.fleets import ROOT, UV

COORDINATOR = "coordinator"
_CONFIRMATION = "adk_request_confirmation"
_START_SECONDS = 180


def install() -> Path:
    """ADK's Python, which is of the same version as Aegra's."""
    venv, pins = ROOT / ".venv-adk", Path(__file__).with_name("adk-requirements.txt")
    python = venv / "bin/python"
    if not python.exists():
        subprocess.run([UV, "venv", "--quiet", "--python", aegra.install(ROOT), venv], check=True)
    subprocess.run([UV, "pip", "sync", "--quiet", "--python", python, pins], check=True)
    return python


class AdkFleet:
    def __init__(self, folder: Path, model_url: str) -> None:
        self._folder, self._python = folder, install()
        names = [COORDINATOR, *job.DESCRIPTIONS]
        self._ports = {name: port for port, name in enumerate(names, free_ports(len(names)))}
        self._processes: list[Process] = []
        self._env = {
            "PYTHONPATH": str(ROOT),
            "OPENAI_BASE_URL": model_url,
            "OPENAI_API_KEY": "scripted",
            "OTEL_SDK_DISABLED": "true",
            "HOME": str(folder),  # which holds no consent to ADK's usage reports
        }
        self.url = f"http://127.0.0.1:{self._ports[COORDINATOR]}"

    def start(self) -> None:
        server = [str(self._python), "-m", "benchmarks.rivals.adk_server"]
        for name, port in self._ports.items():
            (folder := self._folder / name).mkdir(parents=True, exist_ok=True)
            command, url = [*server, name, json.dumps(self._ports)], f"http://127.0.0.1:{port}"
            log = folder / "log"
            self._processes.append(Process.start(name, url, command, folder, self._env, log))
        give_up = time.monotonic() + _START_SECONDS
        with httpx.Client() as http:
            for process in self._processes:
                while not _answers(http, process.url):
                    if not process.handle() or time.monotonic() > give_up:
                        raise RuntimeError(f"{process.name} did not start:\n{process.last_lines()}")
                    time.sleep(0.1)

    def stop(self) -> None:
        stop(self._processes)
        self._processes = []

    def services(self) -> list[psutil.Process]:
        return [psutil.Process(each.pid) for each in self._processes]

    def stores(self) -> list[psutil.Process]:
        return []

    def writes(self) -> list[tuple[str, float]]:
        with closing(sqlite3.connect(self._folder / job.WRITER / "holds.db")) as db:
            return db.execute("SELECT record_id, made_at FROM holds").fetchall()


def _answers(http: httpx.Client, url: str) -> bool:
    try:
        return not http.get(url).is_server_error
    except httpx.TransportError:
        return False


class AdkRun:
    """`POST /run`, which is ADK's cheapest way in: one request, and no stream."""

    def __init__(self, fleet: AdkFleet) -> None:
        self._http = httpx.AsyncClient(base_url=fleet.url, timeout=60)

    def sign_in(self, conversation: str) -> None:
        """ADK's server has no sign-in."""

    async def say(self, conversation: str, words: str) -> Reply:
        return await self._run(conversation, {"text": words})

    async def approve(self, conversation: str, approval: Any) -> Reply:
        answer = {"id": approval, "name": _CONFIRMATION, "response": {"confirmed": True}}
        return await self._run(conversation, {"functionResponse": answer})

    async def _run(self, conversation: str, part: dict[str, Any]) -> Reply:
        body = {"appName": COORDINATOR, "userId": conversation, "sessionId": conversation}
        message = {"role": "user", "parts": [part]}
        response = await self._http.post("/run", json=body | {"newMessage": message})
        text, approval = "", None
        for event in response.raise_for_status().json():
            for each in event.get("content", {}).get("parts", []):
                if event["author"] == COORDINATOR:
                    text += each.get("text", "")
                if each.get("functionCall", {}).get("name") == _CONFIRMATION:
                    approval = each["functionCall"]["id"]
        return Reply(text, approval)
