"""What a service remembers of each user, in its own database."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from pydantic_core import to_jsonable_python
from sqlalchemy import bindparam, delete, select, text
from sqlalchemy.ext.asyncio import AsyncSession

from bulkheads.contract import fingerprint
from bulkheads.storage.tables import Stored

if TYPE_CHECKING:
    from bulkheads.storage.database import Database

_MEMORY = "memory"
_FORGOTTEN = "forgotten"
"""When each user's memory was last erased, by a hash of their id."""
_VALUE = select(Stored.value).filter_by(prefix=bindparam("prefix"), key=bindparam("key"))


class Memory:
    """One JSON object for each user."""

    def __init__(self, database: "Database") -> None:
        self._database = database

    async def load(self, user: str) -> dict[str, Any]:
        found = await self._database.execute(_VALUE, {"prefix": _MEMORY, "key": user})
        return found.scalar() or {}

    @asynccontextmanager
    async def editing(self, user: str, *, since: float) -> AsyncIterator[dict[str, Any]]:
        """The user's memory, to change in place with no other edit between. Empty is deleted.

        `since` is when the request arrived. If the user was forgotten after that, nothing is kept.
        """
        async with self._locked(user) as db:
            yield (memory := await _get(db, _MEMORY, user))
            if await _forgotten_since(db, user, since):
                memory.clear()
            else:
                await self._put(db, _MEMORY, user, memory)

    async def merge(
        self, user: str, before: dict[str, Any], after: dict[str, Any], *, since: float
    ) -> None:
        """Keep the keys that a task changed, beside whatever other tasks changed meanwhile."""
        async with self.editing(user, since=since) as memory:
            for key in before.keys() - after.keys():
                memory.pop(key, None)
            memory.update({k: v for k, v in after.items() if k not in before or before[k] != v})

    async def forget(self, user: str) -> None:
        async with self._locked(user) as db:
            await self._put(db, _FORGOTTEN, fingerprint(user), {"at": time.time()})
            await self._put(db, _MEMORY, user, {})

    async def forgotten_since(self, user: str, since: float) -> bool:
        async with self._database.read() as db:
            return await _forgotten_since(db, user, since)

    @asynccontextmanager
    async def _locked(self, user: str) -> AsyncIterator[AsyncSession]:
        async with self._database.write(lock=f"memory {user}") as db:
            if not self._database.postgres:
                await db.execute(text("PRAGMA secure_delete = ON"))
            yield db

    async def _put(self, db: AsyncSession, prefix: str, key: str, value: dict[str, Any]) -> None:
        if not value:
            await db.execute(delete(Stored).filter_by(prefix=prefix, key=key))
            return
        plain = {"value": to_jsonable_python(value, inf_nan_mode="null")}
        row = self._database.insert(Stored).values(prefix=prefix, key=key, **plain)
        await db.execute(row.on_conflict_do_update(index_elements=["prefix", "key"], set_=plain))


async def _get(db: AsyncSession, prefix: str, key: str) -> dict[str, Any]:
    return await db.scalar(_VALUE, {"prefix": prefix, "key": key}) or {}


async def _forgotten_since(db: AsyncSession, user: str, since: float) -> bool:
    forgotten = await _get(db, _FORGOTTEN, fingerprint(user))
    return bool(forgotten) and forgotten["at"] >= since
