"""A fleet whose services each run the release's code or today's, and the proof of which."""

import subprocess
import sys
from contextlib import contextmanager

from bulkheads_tools.local.process import free_ports
from tests.fleets import ROOT, Fleet, make_workspace

TILL = {
    "experts": {"till": ROOT / "tests/stand_ins/till.py"},
    "manifests": {"till": '[roles]\ncustomer = ["till"]\n[callers]\nclerk = ["till"]'},
}


def revision_of(service, folder, library):
    """The hash of a service's folder and a library's, which a process shows if it runs both."""
    code = "import runpy, sys; print(runpy.run_path(sys.argv[1])['source_revision'](sys.argv[2]))"
    command = [sys.executable, "-S", "-c", code, library / "revision.py", service]
    return subprocess.check_output(command, env={"PYTHONPATH": folder / "src"}, text=True).strip()


class MixedFleet(Fleet):
    """Today's workspace and the release's, with one home folder. Each has its own command."""

    def __init__(self, folder, release, shop):
        workspace = make_workspace(folder / "today", shop, **TILL)
        super().__init__(workspace, {"BULKHEADS_EMBEDDINGS": "none"})
        self.release = release
        self.old_workspace = make_workspace(folder / "old", shop, **TILL, template=release)
        self.port = free_ports(len(self.services()))

    def old_cli(self, *arguments):
        """Run the release's `bulkheads` command, and return what it printed."""
        env = self.shell | {
            "PYTHONPATH": str(self.release / "shared"),
            "BULKHEADS_WORKSPACE": str(self.old_workspace),
            "BULKHEADS_HOME": str(self.home),
        }
        command = [sys.executable, "-c", "from bulkheads.cli import main; main()"]
        done = subprocess.run(
            [*command, *map(str, arguments)], env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def restart(self, *, old):
        """Restart every service: those in `old` on the release's code, and the rest on today's."""
        self.stop(self.services())
        if old:
            self.old_cli("up", "--detach", "--port", self.port, *old)
        self.up(port=self.port)
        for name in self.services():
            running = self.health(self.urls()[name])["revision"]
            assert running == self.revision(name, old=name in old), name
            assert running != self.revision(name, old=name not in old), name

    def revision(self, service, *, old):
        workspace, template = (
            (self.old_workspace, self.release) if old else (self.settings.root, ROOT)
        )
        return revision_of(service, workspace / "services" / service, template / "shared/bulkheads")


@contextmanager
def mixed_fleet(folder, release, shop):
    fleet = MixedFleet(folder, release, shop)
    try:
        yield fleet
    finally:
        fleet.discard()
