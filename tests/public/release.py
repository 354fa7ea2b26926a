"""The released files that today's code is tested against.

They are kept in an archive, because a shallow clone or a copy of the template lacks the commit.
To pack another release: git archive COMMIT PARTS | xz -9 > tests/public/release.tar.xz
"""

import tarfile
from pathlib import Path

COMMIT = "bef89cb"
PARTS = [
    *("shared", "services", "deploy", "examples", "docs/*.md", "tests/public/frozen"),
    *("pyproject.toml", "uv.lock", "langgraph.json", "Makefile", "LICENSE"),
    *(".env.example", ".gitignore", ".dockerignore"),
]
"""What the release's `init` needs, and the names that it froze."""


def files_in(archive):
    return {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}


def released_files():
    """Each file's bytes, by its path."""
    with tarfile.open(Path(__file__).with_name("release.tar.xz")) as archive:
        return files_in(archive)
