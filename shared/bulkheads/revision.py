"""The revision of a service that was given none."""

import hashlib
from importlib.util import find_spec
from pathlib import Path


def source_revision(service: str) -> str:
    """A hash of the service's package and this library: the same wherever that code runs."""
    spec = find_spec(service)
    if spec is None or not spec.submodule_search_locations:
        return "dev"
    digest = hashlib.sha256()
    for folder in (Path(next(iter(spec.submodule_search_locations))), Path(__file__).parent):
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder)
            if path.is_file() and not any(p.startswith((".", "__pycache__")) for p in name.parts):
                digest.update(name.as_posix().encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:12]
