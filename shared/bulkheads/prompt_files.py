"""The files in which a service keeps its latest model calls, in development.

They are in that service's own run folder. No route serves them: only the command reads them.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

_FILE_BYTES = 10 * 2**20
_NEWER, _OLDER = "prompts.jsonl", "prompts.1.jsonl"
_BASE64 = re.compile(r'(?<=[",])[A-Za-z0-9+/]{2000,}={0,2}(?=")')


class Message(BaseModel):
    role: str
    content: Any
    tool_calls: list[dict[str, Any]] = []
    tool_call_id: str | None = None


class ModelCall(BaseModel):
    trace_id: str
    service: str
    revision: str
    started_at: float
    model: str
    options: dict[Literal["tools", "tool_choice", "response_format"], Any]
    messages: list[Message]
    reply: Message | None = None
    error: str | None = None


def append(home: Path, calls: Iterable[ModelCall]) -> None:
    """Replicas share the file, so each line is one write. A full file replaces the older one."""
    for call in calls:
        folder = home / "run" / call.service
        folder.mkdir(parents=True, exist_ok=True)
        line = _line(call)
        if len(line) > _FILE_BYTES:
            why = f"The call took {len(line):,} bytes, which is too large to record."
            left_out: dict[str, Any] = {"messages": [], "options": {}, "reply": None}
            line = _line(call.model_copy(update=left_out | {"error": why}))
        with suppress(FileNotFoundError):
            if (folder / _NEWER).stat().st_size + len(line) > _FILE_BYTES:
                (folder / _NEWER).replace(folder / _OLDER)
        (folder / _NEWER).touch(0o600)
        with (folder / _NEWER).open("ab", buffering=0) as file:
            file.write(line)


def read(home: Path, trace_ids: set[str]) -> list[ModelCall]:
    """The calls of these turns at every service, in the order in which they began."""
    return sorted(_read(home, trace_ids), key=lambda call: call.started_at)


def _read(home: Path, trace_ids: set[str]) -> Iterator[ModelCall]:
    for path in (*home.glob(f"run/*/{_OLDER}"), *home.glob(f"run/*/{_NEWER}")):
        with suppress(FileNotFoundError), path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):  # a crash may have cut it short
                    if (fields := json.loads(line))["trace_id"] in trace_ids:
                        yield ModelCall.model_validate(fields)


def _line(call: ModelCall) -> bytes:
    text = json.dumps(call.model_dump(), default=str)
    text = _BASE64.sub(lambda found: f"[{len(found[0])} characters of base64]", text)
    return f"{text}\n".encode()
