"""Which build of Bulkheads is installed, and which one a project pins.

The launcher reads this before every command, so it imports only the standard library.
"""

import hashlib
import json
import runpy
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from bulkheads_tools.scaffold.template import PACKAGED, TOOLS_PACKAGE, source_files

CORE, TOOLS = "bulkheads-core", "bulkheads-tools"
FOLDERS = {CORE: "shared", TOOLS: "shared/tools"}
"""Where each distribution's `pyproject.toml` is in the template."""


@dataclass(frozen=True)
class GitOrigin:
    """The repository and commit that a distribution was installed from."""

    url: str
    commit: str
    subdirectory: str

    def reference(self, name: str) -> str:
        """The URL from which uv or pip installs one of our distributions at this commit."""
        folder = PurePosixPath(self.subdirectory, FOLDERS[name])
        return f"git+{self.url}@{self.commit}#subdirectory={folder}"


def git_origin(distribution: Distribution) -> GitOrigin | None:
    """Read the record that installers leave when they install from a URL."""
    record = json.loads(distribution.read_text("direct_url.json") or "{}")
    if record.get("vcs_info", {}).get("vcs") != "git":
        return None
    return GitOrigin(record["url"], record["vcs_info"]["commit_id"], record.get("subdirectory", ""))


def installed_origin() -> GitOrigin | None:
    """The origin of the running command, if it was installed from a git URL."""
    found = distributions(name="bulkheads", path=[str(TOOLS_PACKAGE.parent)])
    return next(map(git_origin, found), None)


def distribution_files(template: Path, name: str) -> dict[Path, Path]:
    """The running code of one distribution: each file's place in its source tree, and its path."""
    package = TOOLS_PACKAGE if name == TOOLS else _library_package()
    files = {
        path.relative_to(package.parent): path
        for path in source_files(package)
        if not path.is_relative_to(TOOLS_PACKAGE / PACKAGED)
    }
    files[Path("pyproject.toml")] = template / FOLDERS[name] / "pyproject.toml"
    return files | {Path("LICENSE"): template / "LICENSE"}


def _library_package() -> Path:
    spec = find_spec("bulkheads")
    assert spec and spec.origin, "the command is always installed with the library"  # noqa: PT018
    return Path(spec.origin).parent


def wheel_versions(template: Path) -> dict[str, str]:
    """Each distribution's version with a hash of its files, such as `1.2.0+b1a2b3c4d5e6f`.

    The hash tells two builds of one version apart. PyPI also accepts no version with a plus
    sign, so an installer cannot find one of these there.
    """
    digest, versions = hashlib.sha256(), {}
    number = runpy.run_path(str(_library_package() / "version.py"))["VERSION"]
    for name in (CORE, TOOLS):  # the command requires one library, so its hash covers both
        files = distribution_files(template, name)
        for place, path in files.items():
            digest.update(place.as_posix().encode() + hashlib.sha256(path.read_bytes()).digest())
        # The letter keeps installers from reading a hash of only digits as a number.
        versions[name] = f"{number}+b{digest.hexdigest()[:11]}"
    return versions


def installed_build(template: Path) -> str:
    """The commit or the version that `init` and `update` would pin."""
    origin = installed_origin()
    return origin.commit if origin else wheel_versions(template)[TOOLS]


def pinned_build(root: Path) -> str | None:
    """The commit or the version that a project pins, if its `pyproject.toml` names one."""
    with suppress(OSError, ValueError, KeyError):
        project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8-sig"))
        for each in map(str, project["dependency-groups"]["dev"]):
            if each.startswith(f"{TOOLS}=="):
                return each.partition("==")[2]
            if each.startswith(f"{TOOLS} @ "):
                return each.rpartition("@")[2].partition("#")[0]
    return None


def environment_build(venv: Path) -> str | None:
    """The commit or the version of the command in a project's virtual environment."""
    folders = [str(each) for each in venv.glob("lib/*/site-packages")]
    for tools in distributions(name=TOOLS, path=folders):
        origin = git_origin(tools)
        return origin.commit if origin else tools.version
    return None


def is_template(root: Path) -> bool:
    """Whether it is a clone of the template, which holds the library and the command."""
    return (root / "shared/tools/bulkheads_tools").is_dir()
