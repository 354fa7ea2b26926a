"""A LangGraph store in an expert's own database."""

import asyncio
import json
import threading
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)
from langgraph.store.memory import InMemoryStore
from pydantic_core import to_jsonable_python
from sqlalchemy import delete, select

from bulkheads.storage.database import Database
from bulkheads.storage.tables import StoreItem


class Store(BaseStore):
    """It has no index, so a search ignores its `query`, as LangGraph's own stores then do.

    With `read_only`, changes are dropped. Make it in the event loop that uses the database.
    """

    def __init__(self, database: Database, *, read_only: bool = False) -> None:
        self._database, self._read_only = database, read_only
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.get_ident()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        if threading.get_ident() == self._loop_thread:
            raise TypeError("In async code, await the store's aget, aput, asearch or adelete.")
        return asyncio.run_coroutine_threadsafe(self.abatch(ops), self._loop).result()

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return [await self._run(op) for op in ops]

    async def _run(self, op: Op) -> Result:
        match op:
            case GetOp():
                own = select(StoreItem).filter_by(namespace=_path(op.namespace), key=op.key)
                row = (await self._database.execute(own)).scalar()
                return Item(**_fields(row)) if row else None
            case SearchOp():
                return await self._search(op)
            case ListNamespacesOp():
                paths = await self._database.execute(select(StoreItem.namespace).distinct())
                known = InMemoryStore()
                known.batch(PutOp(_namespace(path), "", {}) for path in paths.scalars())
                return known.batch([op])[0]
            case PutOp() if not self._read_only:
                await self._put(op)
        return None

    async def _put(self, op: PutOp) -> None:
        where, now = {"namespace": _path(op.namespace), "key": op.key}, time.time()
        if op.value is None:
            await self._database.execute(delete(StoreItem).filter_by(**where))
            return
        change = {"value": to_jsonable_python(op.value, inf_nan_mode="null"), "updated_at": now}
        row = self._database.insert(StoreItem).values(**where, **change, created_at=now)
        await self._database.execute(row.on_conflict_do_update(index_elements=where, set_=change))

    async def _search(self, op: SearchOp) -> list[SearchItem]:
        start = _path(op.namespace_prefix)  # a longer path goes on with a quote, which is below "#"
        within = select(StoreItem).where(StoreItem.namespace.between(start, f"{start}#"))
        within = within.order_by(StoreItem.updated_at.desc(), StoreItem.namespace, StoreItem.key)
        if not op.filter:
            within = within.limit(op.limit).offset(op.offset)
        rows = list((await self._database.execute(within)).scalars())
        if op.filter:  # LangGraph's own store knows the operators
            numbered = InMemoryStore()
            numbered.batch(PutOp(("rows",), str(n), row.value) for n, row in enumerate(rows))
            found = numbered.search((), filter=op.filter, limit=op.limit, offset=op.offset)
            rows = [rows[int(each.key)] for each in found]
        return [SearchItem(**_fields(row)) for row in rows]


def _path(namespace: Sequence[str]) -> str:
    """Each label is quoted, so the path of a prefix begins the paths below it, and no others."""
    return "".join(f"{json.dumps(label)}," for label in namespace)


def _namespace(path: str) -> tuple[str, ...]:
    return tuple(json.loads(f"[{path[:-1]}]"))


def _fields(row: StoreItem) -> dict[str, Any]:
    return {
        "namespace": _namespace(row.namespace),
        "key": row.key,
        "value": row.value,
        "created_at": datetime.fromtimestamp(row.created_at, UTC),
        "updated_at": datetime.fromtimestamp(row.updated_at, UTC),
    }
