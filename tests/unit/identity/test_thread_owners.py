"""A thread has one owner, whichever replica is asked."""

import asyncio

import pytest

from bulkheads.settings import Settings
from bulkheads.storage.database import Database
from bulkheads.storage.owners import ThreadOwners


@pytest.fixture
async def database(tmp_path):
    database = Database("notes", Settings.only(database_url=f"sqlite:///{tmp_path}/notes.db"))
    async with database.opened():
        yield database


async def test_of_claims_at_several_replicas_all_learn_the_one_that_won(database):
    users = ["ann", "bob", "cat"]
    replicas = {user: ThreadOwners(database) for user in users}

    told = await asyncio.gather(*(replicas[user].claim("thread", user) for user in users))

    owner = await ThreadOwners(database).find("thread")
    assert owner in users
    assert told == [owner] * 3
    assert [await replicas[user].claim("thread", user) for user in users] == [owner] * 3
