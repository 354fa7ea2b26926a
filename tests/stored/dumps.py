"""What each release stored, and how to put it back under today's code. `make.py` adds a release.

A release's folder holds the hashes of its migrations, and an archive for each kind of database:

    recorded.json           the ids of its threads and tickets, and what it reported of its data
    SERVICE/own.sql         a service's own database
    SERVICE/server.sql      its server's database: checkpoints, and on Aegra also threads and runs
    SERVICE/.langgraph_api  the files in which `langgraph dev` keeps threads and runs
"""

import hashlib
import json
import re
import sqlite3
import tarfile
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import psycopg
from sqlalchemy import DateTime, MetaData, NullPool, create_engine, select

from bulkheads_tools.local.accounts import Accounts
from tests.fleets import ROOT, SHOP, make_workspace

HERE = Path(__file__).parent
KINDS = {"dev": "sqlite", "aegra": "postgres"}
CANDIDATE_URL = "http://candidate.invalid"
"""It stands for the address of a rollout's candidate."""

CENTURIES = 10**10
SETTINGS = {"BULKHEADS_EMBEDDINGS": "none", "BULKHEADS_APPROVAL_SECONDS": str(CENTURIES)}
DEADLINES = {"expires_at", "due_at", "ends_at", "used_at"}
"""The stored times at which something expires whatever the settings say. A restore moves them."""

_EXPERTS = {  # the first release that has it, its source, and more of its manifest
    "till": ("0.1.0", "stand_ins/till.py", '[callers]\nclerk = ["till"]'),
    "office": ("0.2.0", "stand_ins/office.py", ""),
    "diary": ("0.2.0", "stored/diary.py", f"[limits]\nhistory_seconds = {CENTURIES}"),
    "payroll": ("0.2.0", "stored/payroll.py", f"[limits]\nhistory_seconds = {CENTURIES}"),
}
_FIRST_KEYS = {
    "diary": 'history = true\nattachments = ["text/*"]\n',
    "payroll": "history = true\nsealed = true\n",
}


def numbers(version):
    return tuple(map(int, version.split(".")))


def releases(since="0.1.0"):
    """The versions that have dumps, newest first."""
    found = [path.name for path in HERE.glob("*.*.*") if numbers(path.name) >= numbers(since)]
    return sorted(found, key=numbers, reverse=True)


def workspace_for(version, folder, template=ROOT):
    """The shop, and the test experts that this release can run."""
    experts, manifests = {}, {}
    for name, (since, source, more) in _EXPERTS.items():
        if numbers(version) >= numbers(since):
            experts[name] = ROOT / "tests" / source
            manifests[name] = f'{_FIRST_KEYS.get(name, "")}[roles]\ncustomer = ["{name}"]\n{more}'
    return make_workspace(folder, SHOP, experts, manifests, template)


def migration_hashes(root):
    """By file name, since a migration may move to another package."""
    patterns = ("shared/bulkheads/**/migrations/0*.py", "services/*/src/*/migrations/0*.py")
    paths = [path for pattern in patterns for path in root.glob(pattern)]
    return sorted(f"{path.name} {hashlib.sha256(path.read_bytes()).hexdigest()}" for path in paths)


def files_of(version, kind):
    with tarfile.open(HERE / version / f"{kind}.tar.xz") as archive:
        return {each.name: archive.extractfile(each).read() for each in archive}


def databases(fleet, service):
    """The URLs of a service's two databases, by the names of their files in a dump."""
    if fleet.runtime == "aegra":
        env = Accounts.load(fleet.home).environment(service, service)
        own, server = env["BULKHEADS_DATABASE_URL"], env["DATABASE_URL"]
    else:
        own = f"sqlite:///{fleet.home}/data/{service}.db"
        server = f"sqlite:///{fleet.home}/run/{service}/checkpoints.db"
    return {f"{service}/own.sql": own, f"{service}/server.sql": server}


def restore(version, fleet, candidate_url):
    """Give a fleet that has never run a release's data, and return what the release recorded."""
    files = files_of(version, KINDS[fleet.runtime])
    text = files.pop("recorded.json").decode().replace(CANDIDATE_URL, candidate_url)
    age = int(time.time() - json.loads(text)["made_at"])
    if fleet.runtime == "aegra":
        (accounts := Accounts.load(fleet.home)).open_servers(fleet.settings)
        for service in fleet.services():
            accounts.create(service, service)
    for service in fleet.services():
        for name, url in databases(fleet, service).items():
            _execute(url, files.pop(name).decode().replace(CANDIDATE_URL, candidate_url))
            _move_deadlines(url, age)
    for name, data in files.items():
        (fleet.home / "run" / name).parent.mkdir(parents=True, exist_ok=True)
        (fleet.home / "run" / name).write_bytes(data)

    def moved(record):
        return record | {key: record[key] + age for key in DEADLINES if record.get(key)}

    return json.loads(text, object_hook=moved)


def read_rows(fleet):
    """The rows of each table in each service's own database.

    Alembic's bookmarks and the time of a row's last change are left out, as an upgrade moves them.
    """
    rows = {}
    for service in fleet.services():
        with _engine(databases(fleet, service)[f"{service}/own.sql"]).connect() as database:
            for table in _tables(database):
                if "version_num" not in table.columns:
                    columns = [each for each in table.columns if each.name != "touched_at"]
                    found = database.execute(select(*columns)).mappings()
                    rows[service, table.name] = list(map(dict, found))
    return rows


def _execute(url, script):
    if url.startswith("sqlite"):
        path = Path(url.removeprefix("sqlite:///"))
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as database:
            database.executescript(script)
    else:
        with psycopg.connect(url) as database:
            database.execute(script)


def _move_deadlines(url, seconds):
    with _engine(url).begin() as database:
        for table in _tables(database):
            for column in (each for each in table.columns if each.name in DEADLINES):
                step = timedelta(seconds=seconds) if isinstance(column.type, DateTime) else seconds
                database.execute(table.update().values({column: column + step}))


def _engine(url):
    return create_engine(re.sub(r"^postgres\w*", "postgresql+psycopg", url), poolclass=NullPool)


def _tables(database):
    (metadata := MetaData()).reflect(database)
    return metadata.tables.values()
