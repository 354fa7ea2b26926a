"""A column that the code declares and the database lacks stops the start."""

import importlib
import sys

import pytest

from bulkheads.errors import BulkheadsError
from bulkheads.testing import run_expert

SOURCE = '''
from pathlib import Path

from sqlalchemy import Column, MetaData, String, Table, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from bulkheads import Call, Expert


class Base(DeclarativeBase):
    pass


class Parcel(Base):
    __tablename__ = "parcels"
    id: Mapped[str] = mapped_column(primary_key=True)
    {column}


{more}
expert = Expert("depot", "Keeps parcels for later.", {schema})


@expert.read(scope="use")
async def count(call: Call) -> str:
    """Count the parcels."""
    return str(len((await call.db.scalars(select(Parcel))).all()))
'''
MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = {number!r}, {before!r}


def upgrade():
    op.{step}
"""
CREATE = 'create_table("parcels", sa.Column("id", sa.String, primary_key=True), if_not_exists=True)'
ADD = 'add_column("parcels", sa.Column("weight", sa.Integer))'
DROP = 'drop_column("parcels", "weight")'
WEIGHT = "weight: Mapped[int | None]"


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/depot.db"


@pytest.fixture
def start(tmp_path, monkeypatch, database_url):
    """Starts another revision of one expert on the same database, and gives its task's status."""
    monkeypatch.syspath_prepend(tmp_path)
    packages = []

    async def start(*steps, column="", more=""):
        packages.append(name := f"depot_{len(packages)}")
        (migrations := tmp_path / name / "migrations").mkdir(parents=True)
        for number, step in enumerate(steps):
            before = str(number - 1) if number else None
            script = MIGRATION.format(number=str(number), before=before, step=step)
            (migrations / f"m{number}.py").write_text(script)
        own = 'migrations=Path(__file__).parent / "migrations"' if steps else "tables=Base.metadata"
        source = SOURCE.format(column=column, more=more, schema=own)
        (tmp_path / name / "__init__.py").write_text(source)
        importlib.invalidate_caches()
        expert = importlib.import_module(name).expert
        async with run_expert(expert, database_url=database_url) as depot:
            return (await depot.call("count")).status

    yield start
    for name in packages:
        del sys.modules[name]


async def test_a_column_that_is_added_to_tables_stops_the_start(start):
    assert await start() == "ok"
    with pytest.raises(BulkheadsError, match=r"parcels\.weight.*`tables=`.*`migrations=`"):
        await start(column=WEIGHT)
    assert await start(CREATE, ADD, column=WEIGHT) == "ok"


async def test_a_column_with_no_migration_stops_the_start_until_it_has_one(start):
    with pytest.raises(BulkheadsError, match=r"parcels\.weight.*Add a migration to .*migrations"):
        await start(CREATE, column=WEIGHT)
    assert await start(CREATE, ADD, column=WEIGHT) == "ok"


@pytest.mark.parametrize("older", [(), (CREATE,)])
async def test_older_code_starts_on_a_database_that_has_more_columns(start, older):
    assert await start(CREATE, ADD, column=WEIGHT) == "ok"
    assert await start(*older) == "ok"


@pytest.mark.parametrize("older", [(), (CREATE, ADD)])
async def test_older_code_starts_even_if_a_later_migration_has_dropped_a_column(start, older):
    assert await start(CREATE, ADD, DROP) == "ok"
    assert await start(*older, column=WEIGHT) == "failed"


async def test_the_tables_of_another_systems_database_do_not_count(start):
    theirs = "theirs = MetaData()\n"
    theirs += 'Table("parcels", theirs, Column("barcode", String))\n'
    theirs += 'Table("vans", theirs, Column("plate", String))'
    assert await start(CREATE, more=theirs) == "ok"
