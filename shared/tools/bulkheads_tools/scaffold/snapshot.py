"""What makes a change to a project happen wholly or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class Snapshot:
    """The content of some files and folders of a project, from before a change."""

    def __init__(self, root: Path, places: tuple[str, ...]) -> None:
        self._root, self._places = root, places
        self._before = self._read()
        self._modes = {path: path.stat().st_mode for path in self._before}
        self._folders = {folder for place in places for folder, _ in _walk(root / place)}

    def changes(self) -> dict[Path, str]:
        """Each file that differs now, and whether it was `added`, `changed` or `removed`."""
        before, now = self._before, self._read()
        return {
            path: "added" if path not in before else "changed" if path in now else "removed"
            for path in sorted(before.keys() | now.keys())
            if before.get(path) != now.get(path)
        }

    def restore(self) -> None:
        """Put every file back, and delete the files and folders that are new."""
        for path, how in self.changes().items():
            if how == "added":
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(self._before[path])
                path.chmod(self._modes[path])
        folders = {folder for place in self._places for folder, _ in _walk(self._root / place)}
        for folder in sorted(folders - self._folders, reverse=True):
            with suppress(OSError):  # it holds bytecode or hidden files
                folder.rmdir()

    def _read(self) -> dict[Path, bytes]:
        paths = [self._root / place for place in self._places]
        paths += [
            folder / name for path in paths for folder, names in _walk(path) for name in names
        ]
        return {path: path.read_bytes() for path in paths if path.is_file()}


def _walk(top: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files. Hidden folders and bytecode are no part of any change."""
    for folder, children, names in os.walk(top):
        children[:] = [each for each in children if not each.startswith((".", "__pycache__"))]
        yield Path(folder), names


@contextmanager
def undone_on_failure(root: Path, *places: str) -> Iterator[Snapshot]:
    """Put these files and folders back as they were, if the block raises or is interrupted."""
    snapshot = Snapshot(root, places)
    try:
        yield snapshot
    except BaseException:
        snapshot.restore()
        raise
