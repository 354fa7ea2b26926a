"""The files in a result's data: each object, at any depth, that has `name` and `base64`."""

import re
from base64 import b64decode
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from bulkheads.contract.values import levels

_NAME_BYTES = 200
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)\s*(\.|$)", re.IGNORECASE)
"""Windows takes these names for devices."""


class ReturnedFile(NamedTuple):
    name: str
    """It is safe as the last part of a path."""
    content: bytes


def files_in(data: Any) -> list[ReturnedFile]:
    """Routes name a file by its place in this list, so it does not depend on the keys' order."""
    return sorted({file for _, file in _found(data)})


def listed(data: Any, path: str) -> list[dict[str, Any]]:
    """Its files as a client is told of them. `path` is the route of their result."""
    return [
        {"name": each.name, "size": len(each.content), "path": f"{path}/files/{number}"}
        for number, each in enumerate(files_in(data))
    ]


def with_files_of(earlier: Any, data: Any) -> Any:
    """Data that takes the place of earlier data, and still has that one's files."""
    kept = files_in(data)
    lost = {file: given for given, file in _found(earlier) if file not in kept}
    if not lost:
        return data
    others = data if isinstance(data, dict) and not _read(data) else {"result": data}
    return others | {"earlier_files": list(lost.values())}


def safe_name(name: str) -> str:
    """A name with no folder, no hidden character, and nothing that a file system refuses."""
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", name)[-1]))
    name = re.sub(r'[<>:"|?*]', "_", name).strip(". ") or "file"
    if len(name.encode()) > _NAME_BYTES:
        ending = PurePosixPath(name).suffix[:10]
        name = name.encode()[: _NAME_BYTES - len(ending.encode())].decode(errors="ignore") + ending
    return f"_{name}" if _DEVICE.match(name) else name


def _found(data: Any) -> list[tuple[Any, ReturnedFile]]:
    return [(each, file) for level in levels(data) for each in level if (file := _read(each))]


def _read(value: Any) -> ReturnedFile | None:
    match value:
        case {"name": str(name), "base64": str(text)}:
            with suppress(ValueError):
                return ReturnedFile(
                    safe_name(name), b64decode("".join(text.split()), validate=True)
                )
    return None
