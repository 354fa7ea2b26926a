import pytest

from tests.public.release import released_files


@pytest.fixture(scope="package")
def release(tmp_path_factory):
    """A folder that holds the release's files."""
    folder = tmp_path_factory.mktemp("release")
    for name, data in released_files().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder
