"""Whatever an author does with a session, a change is kept only with its approval and record."""

import asyncio
from contextlib import suppress
from unittest.mock import AsyncMock

import pytest
from sqlalchemy import insert, select, text
from sqlalchemy.exc import IntegrityError, InvalidRequestError, SQLAlchemyError
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from bulkheads import Call, Expert, ImportJob, Refused, Task
from bulkheads.storage.tables import WriteRecord
from bulkheads.testing import run_expert
from tests.envelopes import send_with


class Base(DeclarativeBase):
    pass


class Seat(Base):
    __tablename__ = "seats"
    id: Mapped[str] = mapped_column(primary_key=True)
    guest: Mapped[str]


async def rolls_back_and_updates(db):
    try:
        db.add(Seat(id="taken", guest="ann"))
        await db.flush()
    except IntegrityError:
        await db.rollback()
        (await db.get(Seat, "taken")).guest = "ann"


async def rolls_back_and_commits(db):
    await db.scalars(select(Seat))
    await db.rollback()
    db.add(Seat(id="new", guest="ann"))
    await db.commit()


async def commits_and_then_rolls_back(db):
    db.add(Seat(id="new", guest="ann"))
    await db.commit()
    db.add(Seat(id="dropped", guest="bob"))
    await db.flush()
    await db.rollback()


async def begins_its_own(db):
    await db.rollback()
    async with db.begin():
        db.add(Seat(id="new", guest="ann"))


async def uses_savepoints(db):
    for id in ("new", "taken"):
        with suppress(IntegrityError):
            async with db.begin_nested():
                db.add(Seat(id=id, guest="ann"))


async def closes_it(db):
    async with db:
        db.add(Seat(id="new", guest="ann"))


async def closes_it_in_plain_code(db):
    def add(session):
        with session:
            session.add(Seat(id="new", guest="ann"))
            session.flush()

    await db.run_sync(add)


async def only_speaks_of_commits(db):
    await db.execute(text("/* COMMIT; */ INSERT INTO seats VALUES ('; commit', 'ann');"))


async def commits_after_a_comment(db):
    await db.execute(insert(Seat).values(id="new", guest="ann"))
    await db.execute(text("-- save\nCOMMIT"))


async def runs_a_script(db):
    await db.execute(text("INSERT INTO seats VALUES ('new', 'ann'); COMMIT;"))


async def commits_its_connection(db):
    await db.execute(insert(Seat).values(id="new", guest="ann"))
    await (await db.connection()).commit()


async def commits_in_sql(db):
    await db.execute(insert(Seat).values(id="new", guest="ann"))
    await db.execute(text("commit"))


async def rolls_its_connection_back(db):
    await db.execute(insert(Seat).values(id="new", guest="ann"))
    await db.commit()
    await (await db.connection()).rollback()


async def swallows_a_failed_flush(db):
    db.add_all([Seat(id="new", guest="ann"), Seat(id="taken", guest="ann")])
    with suppress(IntegrityError):
        await db.flush()


SOUND = [
    rolls_back_and_updates,
    rolls_back_and_commits,
    commits_and_then_rolls_back,
    begins_its_own,
    uses_savepoints,
    closes_it,
    closes_it_in_plain_code,
    only_speaks_of_commits,
]
UNSOUND = [
    commits_its_connection,
    commits_in_sql,
    commits_after_a_comment,
    runs_a_script,
    rolls_its_connection_back,
    swallows_a_failed_flush,
]
HABITS = {each.__name__: each for each in SOUND + UNSOUND}

expert = Expert("seating", "Gives guests their places.", tables=Base.metadata)


@expert.read(scope="seats")
async def look(call: Call, habit: str) -> None:
    """Look, carelessly."""
    await HABITS[habit](call.db)


async def _seat(call, habit, when):
    if when == "before":
        await HABITS[habit](call.db)
    await call.confirm("Seat Ann")
    if when != "before":
        await HABITS[habit](call.db)
    if when == "refused":
        raise Refused("The hall is closed.")


@expert.write(scope="seats")
async def seat(call: Call, habit: str, when: str = "after") -> None:
    """Seat Ann."""
    await _seat(call, habit, when)


@expert.write(scope="seats", outside=True)
async def seat_outside(call: Call, habit: str, when: str = "after") -> None:
    """Seat Ann in another system."""
    await _seat(call, habit, when)


@expert.write(scope="seats")
async def seat_slowly(call: Call) -> None:
    """Roll back, and leave time for a repeat to come between."""
    await call.confirm("Seat Ann")
    await call.db.rollback()
    await asyncio.sleep(0.2)
    call.db.add(Seat(id=str(id(call)), guest="ann"))


@expert.importer
async def load(job: ImportJob) -> str:
    await HABITS[job.options["habit"]](job.db)
    return "Loaded."


@pytest.fixture
def database_url():
    """The system tests run this file again on Postgres."""


@pytest.fixture
async def hall(database_url, monkeypatch):
    # On SQLite, a read that changes something fails while another writes, as the first sweep does.
    monkeypatch.setattr("bulkheads.expert.service.sweep", AsyncMock())
    async with run_expert(expert, database_url=database_url) as harness:
        async with harness.database.write() as db:
            db.add(Seat(id="taken", guest="eve"))
        yield harness


async def kept(hall):
    """The seated guests but Eve, and the statuses of the writes on record."""
    async with hall.database.write():  # a connection that was left with changes would commit them
        pass
    async with hall.database.read() as db:
        guests = await db.scalars(select(Seat.guest).where(Seat.guest != "eve"))
        return list(guests), [
            each["status"] for each in await db.scalars(select(WriteRecord.result))
        ]


@pytest.mark.parametrize("operation", ["seat", "seat_outside"])
@pytest.mark.parametrize("habit", SOUND)
async def test_a_change_commits_with_its_record_and_is_not_repeated(hall, habit, operation):
    (proposal,) = (await hall.call(operation, habit=habit.__name__)).proposals
    assert [(await hall.apply(proposal)).status for _ in range(2)] == ["ok", "ok"]
    assert await kept(hall) == (["ann"], ["ok"])


async def test_a_rollback_lets_no_repeat_of_the_write_in(hall):
    (proposal,) = (await hall.call("seat_slowly")).proposals
    await asyncio.gather(hall.apply(proposal), hall.apply(proposal))
    assert await kept(hall) == (["ann"], ["ok"])


@pytest.mark.parametrize("habit", UNSOUND)
async def test_a_write_that_loses_its_transaction_is_not_ok_and_keeps_nothing(hall, habit):
    assert (await hall.write("seat", habit=habit.__name__)).status != "ok"
    assert await kept(hall) == ([], [])


@pytest.mark.parametrize("habit", SOUND)
async def test_a_refusal_undoes_even_what_the_author_has_committed(hall, habit):
    for operation in ("seat", "seat_outside"):
        refused = await hall.write(operation, habit=habit.__name__, when="refused")
        assert refused.status == "refused"
    assert await kept(hall) == ([], ["refused"])


@pytest.mark.parametrize("habit", HABITS)
async def test_no_read_proposal_copy_or_dry_run_keeps_anything(hall, habit, tmp_path):
    early = {"habit": habit, "when": "before"}
    copy = Task(expert="seating", operation="seat", arguments=early)
    results = [
        await hall.call("look", habit=habit),
        await hall.call("seat", **early),
        await hall.call("seat_outside", **early),
        await send_with(hall, copy, shadow=True),
    ]
    with suppress(SQLAlchemyError):
        await hall.load(tmp_path, dry_run=True, habit=habit)
    assert await kept(hall) == ([], [])
    if HABITS[habit] in SOUND:
        assert [each.status for each in results] == ["ok", *["needs_approval"] * 3]


@pytest.mark.parametrize("habit", SOUND)
async def test_an_import_keeps_its_changes(hall, habit, tmp_path):
    await hall.load(tmp_path, habit=habit.__name__)
    assert await kept(hall) == (["ann"], [])


async def test_a_transaction_of_ones_own_is_kept_or_raises_after_a_swallowed_error(hall):
    has_ended_well = False
    with suppress(InvalidRequestError):
        async with hall.database.write() as db:
            await db.execute(insert(Seat).values(id="new", guest="ann"))
            with suppress(IntegrityError):
                await db.execute(insert(Seat).values(id="taken", guest="bob"))
        has_ended_well = True
    assert await kept(hall) == (["ann"] * has_ended_well, [])
