"""Reading the logs of the services on this machine."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ON_EVERY_LINE = re.compile(
    r" (api_variant|langgraph_api_version|thread_name|request_id|assistant_id|graph_id|run_attempt"
    r"|filename|func_name|lineno)=\S+"
)
"""Fields that the servers add, which would bury the message. They stay in the file."""
_END_BYTES = 2**20


@dataclass
class Entry:
    process: str
    time: str
    """In UTC, as both servers write it. What has no time of its own takes the one before."""
    text: str
    """A line, and the traceback or other output that follows it."""


def log_files(home: Path, services: list[str]) -> list[Path]:
    """Those of these services, with their replicas and candidates."""
    return [log for log in sorted(home.glob("logs/*.log")) if service_of(log.stem) in services]


def service_of(process: str) -> str:
    return re.split(r"[.-]", process)[0]


class Logs:
    """Each `read` returns what has been written since the last, the oldest first."""

    def __init__(self, home: Path, services: list[str], *, only_end: bool) -> None:
        self._home, self._services = home, services
        self._offsets: dict[Path, int] = {}
        self._times: dict[Path, str] = {}
        for log in log_files(home, services) if only_end else ():
            self._offsets[log] = max(0, log.stat().st_size - _END_BYTES)

    def read(self, trace: str = "") -> list[Entry]:
        """With `trace`, only the entries of the turn whose id begins so."""
        found = []
        for log in log_files(self._home, self._services):
            with suppress(FileNotFoundError):
                found += [e for e in self._entries(log) if not trace or f"trace={trace}" in e.text]
        return sorted(found, key=lambda entry: entry.time)

    def _entries(self, log: Path) -> list[Entry]:
        entries: list[Entry] = []
        with log.open("rb") as file:
            if (offset := self._offsets.get(log, 0)) > log.stat().st_size:  # it has been emptied
                offset = 0
            file.seek(offset)
            for raw in file:
                if not raw.endswith(b"\n"):  # the rest of it is still to come
                    break
                offset += len(raw)
                line = readable(raw.decode(errors="replace").rstrip())
                if stamp := _TIME.match(line):
                    self._times[log] = stamp[0]
                if stamp or not entries:
                    entries.append(Entry(log.stem, self._times.get(log, ""), line))
                else:
                    entries[-1].text += f"\n{line}"
        self._offsets[log] = offset
        return entries


def readable(line: str) -> str:
    """Aegra writes JSON, which is put into the form that `langgraph dev` writes."""
    if line.startswith("{"):
        with suppress(ValueError, KeyError):
            fields = json.loads(line)
            time, level, event = map(fields.pop, ("timestamp", "level", "event"))
            error = fields.pop("exception", "")
            more = "".join(f" {name}={value}" for name, value in fields.items())
            return f"{time} [{level:<9}] {event}{_ON_EVERY_LINE.sub('', more)}\n{error}".rstrip()
    line = _COLOUR.sub("", line)
    message, bracket, more = line.rpartition("] ")
    return message + bracket + _ON_EVERY_LINE.sub("", f" {more}")[1:] if bracket else line
