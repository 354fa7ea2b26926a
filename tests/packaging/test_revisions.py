"""Which edits give a service a new revision."""

import os
import sys

from bulkheads_tools.scaffold.experts import add_expert
from bulkheads_tools.scaffold.project import write_project
from tests.packaging.shell import OUTSIDE, append, contents, copy_checkout, differences, edit, run


def python(root, *arguments, cwd=None):
    """Run Python on the code of a checkout or a project."""
    folders = [root / "shared", root / "shared/tools", *root.glob("services/*/src")]
    env = OUTSIDE | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    return run(sys.executable, *arguments, env=env, cwd=cwd)


def revisions(root, *services):
    code = f"from bulkheads.revision import source_revision as of; print(*map(of, {services}))"
    return dict(zip(services, python(root, "-c", code).split(), strict=True))


def test_editing_the_library_changes_a_revision_and_editing_the_command_does_not(tmp_path):
    checkout = copy_checkout(tmp_path)
    before = revisions(checkout, "orders", "orchestrator")
    append(checkout / "shared/tools/bulkheads_tools/cli/running.py", "# An edit.\n")
    assert revisions(checkout, *before) == before
    append(checkout / "shared/bulkheads/errors.py", "# An edit.\n")
    assert differences(before, revisions(checkout, *before)) == {"orders", "orchestrator"}


def test_a_build_with_only_another_command_leaves_a_projects_library_as_it_is(tmp_path):
    checkout, project = copy_checkout(tmp_path / "checkout"), tmp_path / "project"
    write_project(project, empty=True)
    before = contents(project)
    append(checkout / "shared/tools/bulkheads_tools/cli/running.py", "# An edit.\n")
    python(checkout, "-m", "bulkheads", "update", cwd=project)
    changed = differences(before, contents(project)) - {"pyproject.toml", "uv.lock"}
    assert {name.rpartition("/")[0] for name in changed} == {".wheels/bulkheads-tools"}


def test_the_projects_shared_code_is_part_of_each_service_that_imports_it(tmp_path):
    write_project(tmp_path, empty=True)
    for name in ("shipping", "loner"):
        add_expert(tmp_path, name)
    edit(tmp_path / "services/loner/src/loner/expert.py", "import house\n", "")
    (tmp_path / "shared/rules").mkdir()
    (tmp_path / "shared/rules/__init__.py").touch()
    append(tmp_path / "shared/house/__init__.py", "import rules\n")
    for package in ("house", "rules"):
        before = revisions(tmp_path, "orchestrator", "shipping", "loner")
        append(tmp_path / "shared" / package / "__init__.py", "# An edit.\n")
        assert differences(before, revisions(tmp_path, *before)) == {"orchestrator", "shipping"}
