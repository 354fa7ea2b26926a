"""What the release promised or stored is still here. tests/system/release runs its code."""

import io
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.fleets import ROOT
from tests.public.release import COMMIT, PARTS, files_in, released_files

RELEASED = released_files()


def test_every_line_that_the_release_froze_is_still_frozen():
    frozen = [name for name in RELEASED if name.startswith("tests/public/frozen/")]
    assert len(frozen) == 6
    for name in frozen:
        lost = set(RELEASED[name].splitlines()) - set((ROOT / name).read_bytes().splitlines())
        assert sorted(lost) == [], name


def test_every_released_migration_is_unchanged_wherever_it_lives():
    released = {Path(name).name: data for name, data in RELEASED.items() if "/migrations/" in name}
    assert len(released) == 5
    for name, data in released.items():
        patterns = (f"shared/bulkheads/**/migrations/{name}", f"services/*/src/*/migrations/{name}")
        found = [path.read_bytes() for pattern in patterns for path in ROOT.glob(pattern)]
        assert found == [data], name


def test_the_archive_holds_the_released_commits_files():
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)

    if git("cat-file", "-e", COMMIT).returncode:
        pytest.skip(f"This clone lacks {COMMIT}, so the archive is used unchecked.")
    with tarfile.open(fileobj=io.BytesIO(git("archive", COMMIT, *PARTS).stdout)) as archive:
        assert files_in(archive) == RELEASED
