"""Use a release as its users would, on SQLite and on Postgres, and dump what it has stored.

    .venv/bin/python -m tests.stored.make VERSION COMMIT

It installs that commit with its own locked dependencies in a temporary folder, and writes
tests/stored/VERSION. The tests find that folder by themselves. Run it once for each release.
"""

import asyncio
import io
import json
import re
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import closing
from functools import cache
from pathlib import Path

from bulkheads.testing import ScriptedModel
from bulkheads_tools.local import aegra
from bulkheads_tools.local.backing import program
from bulkheads_tools.local.process import free_ports
from tests.fleets import ROOT, SHELL, UV, Fleet, statuses, task
from tests.postgres import private_postgres
from tests.sdk_chat import SdkChat
from tests.stand_ins import office_users as office
from tests.stored import dumps
from tests.stored.conversations import leave_conversations
from tests.stored.reports import read_reports

ARTICLE = "Zebras are shipped in striped crates."
ORDERS = """order_id,customer,status,ordered_at,product,quantity,price
#1001,ana,pending,2026-03-04,Teapot,1,30.00
#1001,ana,pending,2026-03-04,Mug,2,8.25
"""
PLAN = {"stages": [10, 60, 100], "min_samples": 77, "max_extra_errors": 0.07, "max_slowdown": 7}
NEWER_PLAN = {
    **{"min_users": 7, "max_extra_outcomes": 0.17, "max_cost": 2.7},
    **{"max_absence_seconds": 700, "stage_seconds": 77, "example_seconds": 770},
}


class Release:
    """A fleet that the release's own command runs."""

    def __init__(self, version, checkout, folder, runtime, postgres):
        self.version, self._checkout = dumps.numbers(version), checkout
        self.workspace = dumps.workspace_for(version, folder, checkout)
        self.fleet = Fleet(self.workspace, dumps.SETTINGS, runtime=runtime, servers={})
        self.port = free_ports(len(self.fleet.services()))
        self.token = cache(lambda user, role: self.cli("token", "--user", user, "--role", role))
        self._env = self.fleet.shell | {
            "BULKHEADS_POSTGRES_URL": postgres,
            "BULKHEADS_AEGRA_PYTHON": str(checkout / ".venv-aegra/bin/python"),
        }

    def cli(self, *arguments, **env):
        command = [self._checkout / ".venv/bin/bulkheads", *map(str, arguments)]
        return subprocess.check_output(
            command, cwd=self.workspace, env=self._env | env, text=True
        ).strip()

    def chat(self, user, role="customer"):
        return SdkChat(f"http://127.0.0.1:{self.port}", self.token(user, role))


async def use(release):
    """Leave some of everything, and return what the tests need to know of it."""
    threads = {}

    def thread(name, user):
        chat = release.chat(user)
        threads[name] = user, chat.thread
        return chat

    async def expect(request, *expected):
        assert statuses(output := await request) == list(expected), output

    with ScriptedModel() as model:
        release.cli("up", "--detach", "--port", release.port, "orchestrator", **model.env)
        release.cli("up", "--detach", "--port", release.port)
        tasks = [task("till", "visit"), task("till", "add", dollars=5)]
        model.script({"tasks": tasks, "then": "combine"})
        await expect(thread("combining", "cora").say("Visit, and add $5"), "ok", "needs_approval")
        is_first = release.version < (0, 2, 0)
        planned = {} if is_first else await leave_conversations(release.chat, model)
    release.cli("down", "orchestrator")
    release.cli("up", "--detach", "--port", release.port)

    for expert, name, text in (
        ("knowledge_base", "zebras.txt", ARTICLE),
        ("orders", "o.csv", ORDERS),
    ):
        (release.workspace / name).write_text(text)
        release.cli("import", expert, name)
    release.cli("memory", "set", "--user", "demo", "--tier", "gold", "--language", "English")

    cancel = task("orders", "cancel_order", order_id="#W1000001", reason="ordered by mistake")
    await expect(thread("answered", "demo").say("Where is my order #W1000002?"), "ok")
    await expect(thread("asked", "demo").say("Cancel order #W1000004"), "needs_input")
    await expect(thread("cancelling", "demo").send(cancel), "needs_approval")
    paid, paying = thread("paid", "payer"), thread("paying", "payer")
    await paid.send(task("till", "add", dollars=10), idempotency_key="paid")
    await expect(paid.decide("approve"), "ok")
    await expect(paying.send(task("till", "add"), idempotency_key="paying"), "needs_approval")
    paths = ["/ledger?limit=100", "/ledger/summary", "/memory?user=demo", "/audit?user=payer"]
    routes, tickets, plan = [("olga", "operator", path) for path in paths], {}, PLAN

    if release.version >= (0, 2, 0):
        plan = PLAN | NEWER_PLAN
        tickets["leave"] = await office.ticket_of(thread("on leave", "lea"), office.LEAVE)
        reporting = thread("reporting", "jo")
        await reporting.send(task("office", "note", text="finish=yes"))
        tickets["report"] = await office.ticket_of(reporting, office.REPORT)
        await office.ended(reporting, tickets["report"])
        routes += [
            ("maria", "customer", "/approvals"),
            ("lea", "customer", f"/pending/{tickets['leave']}"),
            ("jo", "customer", f"/pending/{tickets['report']}"),
        ]
        remembering, paused = thread("remembering", "di"), thread("paused", "di")
        await expect(remembering.send({"expert": "diary", "instruction": "It rained"}), "ok")
        await expect(paused.send({"expert": "diary", "instruction": "Snow?"}), "needs_input")

    rollout = await start_rollout(release, plan)
    recorded = {"threads": threads, "tickets": tickets, "routes": routes, "rollout": rollout}
    reports = await read_reports(release.chat, recorded)
    more = {"plan": plan, "reports": reports, "conversations": planned}
    return recorded | more | {"made_at": time.time()}


async def start_rollout(release, plan):
    with (release.workspace / "deploy/experts/knowledge_base.toml").open("a") as manifest:
        print("\n[rollout]", *(f"{k} = {v}" for k, v in plan.items()), sep="\n", file=manifest)
    release.cli("rollout", "start", "knowledge_base", "--path", "services/knowledge_base")
    operator = release.chat("olga", "operator")
    await operator.request("POST", "/rollouts/knowledge_base/promote?force=true")
    (rollout,) = json.loads(release.cli("rollout", "status", "--json"))["rollouts"]
    return rollout


def as_sql(url):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database:
            return "\n".join(database.iterdump())
    options = ["--inserts", "--no-owner", "--no-privileges", "--no-comments"]
    script = subprocess.check_output([program("pg_dump"), *options, url], text=True)
    # What is left is plain SQL, which needs neither psql nor this version of Postgres.
    return re.sub(r"(?m)^(--|SET |\\(un)?restrict ).*\n", "", script)


def dump(release, target):
    try:
        recorded = asyncio.run(use(release))
    finally:
        release.cli("down")
    texts, files = {"recorded.json": json.dumps(recorded, indent=1)}, {}
    run = release.fleet.home / "run"
    for service in release.fleet.services():
        texts |= {k: as_sql(url) for k, url in dumps.databases(release.fleet, service).items()}
        for path in run.glob(f"{service}/.langgraph_api/*.pckl"):
            files[str(path.relative_to(run))] = path.read_bytes()
    for name, text in texts.items():
        text = text.replace(recorded["rollout"]["url"], dumps.CANDIDATE_URL)
        files[name] = text.replace(str(release.workspace), "/srv/shop").encode()
    with tarfile.open(target, "w:xz", preset=9) as archive:
        for name, data in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))


def install(commit, folder):
    folder.mkdir()
    source = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    subprocess.run(["tar", "x"], input=source, cwd=folder, check=True)
    for_aegra = ["--all-packages", "--no-default-groups", "--group", "aegra"]
    for venv, python, options in (
        (".venv", sys.executable, []),
        (".venv-aegra", aegra.install(ROOT), for_aegra),
    ):
        sync = [UV, "sync", "--quiet", "--frozen", "--python", python, *options]
        subprocess.run(sync, cwd=folder, env=SHELL | {"UV_PROJECT_ENVIRONMENT": venv}, check=True)
    return folder


def main(version, commit):
    target = dumps.HERE / version
    target.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name, private_postgres(Path(name)) as postgres:
        checkout = install(commit, Path(name, "release"))
        (target / "migrations.txt").write_text("\n".join(dumps.migration_hashes(checkout)) + "\n")
        for runtime, kind in dumps.KINDS.items():
            release = Release(version, checkout, Path(name, kind), runtime, postgres)
            dump(release, target / f"{kind}.tar.xz")


if __name__ == "__main__":
    main(*sys.argv[1:])
