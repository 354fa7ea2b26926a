"""Each release's dumps are complete and fit to publish. tests/system/release opens them."""

import re

import pytest

from tests.fleets import ROOT
from tests.stored import dumps

PRIVATE = {
    "a token": rb"eyJ[\w-]{10,}\.[\w-]{10,}",
    "a private key": rb"private\.[\w-]{43}|PRIVATE KEY",
    "a password": rb"://[\w.-]+:[^@/\s]+@",
    "a path": rb"/(?:tmp|home|root|Users|var|usr|opt)/|site-packages",
}


def test_no_release_is_missing():
    assert {"0.1.0", "0.2.0"} <= set(dumps.releases())


@pytest.mark.parametrize("version", dumps.releases())
def test_every_released_migration_is_unchanged_wherever_it_lives(version):
    released = (dumps.HERE / version / "migrations.txt").read_text().splitlines()
    assert released
    assert set(released) - set(dumps.migration_hashes(ROOT)) == set()


@pytest.mark.parametrize("kind", dumps.KINDS.values())
@pytest.mark.parametrize("version", dumps.releases())
def test_a_dump_holds_no_secret_and_no_path(version, kind):
    for name, data in dumps.files_of(version, kind).items():
        blobs = re.findall(rb"(?:X'|'\\x)([0-9a-fA-F]+)'", data)
        whole = b"\n".join([data, *(bytes.fromhex(each.decode()) for each in blobs)])
        assert [what for what, pattern in PRIVATE.items() if re.search(pattern, whole)] == [], name
