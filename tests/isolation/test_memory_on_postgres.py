"""Replicas that share a Postgres take turns at one user's memory."""

import asyncio
import shutil
from contextlib import suppress

import psycopg
import pytest

from bulkheads.local.backing import Backing
from bulkheads.local.process import free_ports
from bulkheads.settings import Settings
from bulkheads.storage.database import Database
from tests.fleets import eventually, need


@pytest.fixture
async def postgres(tmp_path):
    need("initdb")
    backing, port = Backing(tmp_path), free_ports(1)
    url = f"postgresql://postgres:password@127.0.0.1:{port}/postgres"

    def ready():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    try:
        backing.start_postgres(port, "password")
        await eventually(ready)
        yield url
    finally:
        backing.stop()
        shutil.rmtree((tmp_path / "backing/postgres").resolve(), ignore_errors=True)


async def test_no_edit_is_lost_between_replicas_and_one_forgets_for_all(postgres):
    one, other = (Database("notes", Settings.only(database_url=postgres)) for _ in range(2))

    async def count(replica):
        for _ in range(10):
            async with replica.memory.editing("demo") as memory:
                memory["count"] = memory.get("count", 0) + 1

    async with one.opened(), other.opened():
        await asyncio.gather(*map(count, [one, other] * 2))
        assert await one.memory.load("demo") == {"count": 40}
        await other.memory.forget("demo")
        assert await one.memory.load("demo") == {}
