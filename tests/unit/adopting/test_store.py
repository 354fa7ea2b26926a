"""An expert's store answers as LangGraph's own does."""

import asyncio
import random

import pytest
from langgraph.store.memory import InMemoryStore

from bulkheads.settings import Settings
from bulkheads.storage.database import Database
from bulkheads.storage.store import Store

LABELS = ["ann", "Ann", "anna", "a%", "a_", 'a","b', "é", "b"]


@pytest.fixture
def database_url():
    """The system tests run this file again on Postgres."""


@pytest.fixture
async def database(database_url, tmp_path):
    database = Database("notes", Settings.only(home=tmp_path, database_url=database_url))
    async with database.opened():
        yield database


def held(items):
    return sorted((each.namespace, each.key, each.value["n"]) for each in items)


async def test_it_finds_what_the_store_in_memory_finds(database):
    rng, ours, theirs = random.Random(0), Store(database), InMemoryStore()
    for _ in range(150):
        namespace, key = tuple(rng.choices(LABELS, k=rng.randint(1, 2))), rng.choice("xy")
        value = {"n": rng.randint(0, 5), "text": "a\0b"}
        for store in (ours, theirs):
            await (
                store.aput(namespace, key, value) if value["n"] else store.adelete(namespace, key)
            )
        prefix = tuple(rng.choices(LABELS, k=rng.randint(0, 2)))
        how = {"filter": rng.choice([None, {"n": 2}, {"n": {"$gt": 3}}]), "limit": 999}
        assert held(await ours.asearch(prefix, **how)) == held(theirs.search(prefix, **how))
        got = [await store.aget(namespace, "x") for store in (ours, theirs)]
        assert (got[0] and got[0].value) == (got[1] and got[1].value)
    full = {each.namespace[:1] for each in theirs.search((), limit=999)}
    assert await ours.alist_namespaces(max_depth=1) == sorted(full)


@pytest.mark.parametrize("filter", [None, {"kind": "note"}])
async def test_its_pages_hold_each_item_once_and_the_newest_first(database, filter):
    store = Store(database)
    for n in range(7):
        await store.aput(("notes",), str(n), {"kind": "note"})
    pages = [await store.asearch(("notes",), filter=filter, limit=3, offset=n) for n in (0, 3, 6)]
    assert [each.key for page in pages for each in page] == list("6543210")


async def test_a_thread_may_use_its_plain_methods_and_the_loop_is_told_not_to(database):
    store = Store(database)
    await asyncio.to_thread(store.put, ("notes",), "a", {"n": 1})
    assert (await asyncio.to_thread(store.get, ("notes",), "a")).value == {"n": 1}
    with pytest.raises(TypeError, match="await the store's aget"):
        store.get(("notes",), "a")
