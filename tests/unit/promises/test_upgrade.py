"""Rows of the first release that its dumps lack: a write in doubt, and a turn that failed."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import URL, select

from bulkheads import orchestrator
from bulkheads.admin.turns import Search, find_turns
from bulkheads.orchestrator.writes.table import Work
from bulkheads.settings import Settings
from bulkheads.storage import migrate
from bulkheads.storage.database import Database
from bulkheads.storage.tables import WriteRecord

OWN = Path(orchestrator.__file__).with_name("migrations")
ROWS = """
INSERT INTO writes
VALUES ('id', 'ann', 't', 'u', 'k', 'hats', '{"key": "k"}', 'unknown', 1, 1, 2, NULL);
INSERT INTO bulkheads_writes
VALUES ('ann', 'k', 'started', 'clerk', 'ship', '{}', 'Ship', 1, 2, 'old', '{"status": "unknown"}');
INSERT INTO ledger VALUES ('a', 'ann', 't', 1, 1, '{"spans": []}', '{}'), ('b', 'ann', 't', 2, 1,
'{"spans": [{"kind": "task", "expert": "hats", "revision": "", "status": "timeout"},
{"kind": "task", "expert": "hats", "revision": "old", "status": "ok"}]}', '{}');
"""


def first_only(folder, copy):
    return shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("000[2-9]*", "00[1-9]*"))


async def test_writes_and_turns_survive_the_migrations(tmp_path):
    path = tmp_path / "old.db"
    kit, own = (
        first_only(migrate._KIT_MIGRATIONS, tmp_path / "kit"),
        first_only(OWN, tmp_path / "own"),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(migrate, "_KIT_MIGRATIONS", kit)
        migrate.migrate(URL.create("sqlite", database=str(path)), own, None)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(ROWS)
    database = Database("orchestrator", Settings.only(database_url=f"sqlite:///{path}"), OWN)
    async with database.opened():
        async with database.read() as db:
            write, record = await db.scalar(select(Work)), await db.scalar(select(WriteRecord))
        searches = {"status": "ok"}, {"status": "failed", "expert": "hats", "revision": "old"}
        found = [await find_turns(database, Search(**each)) for each in searches]
    assert [[turn.trace_id for turn in each] for each in found] == [["a"], ["b"]]
    assert (write.state, write.proposal, write.notice) == ("unknown", {"key": "k"}, "due")
    assert (write.opened_at, write.due_at) == (2, 0)  # it is a ticket now, and due to be settled
    assert (record.state, record.effect, record.closed_by) == ("started", "Ship", None)
