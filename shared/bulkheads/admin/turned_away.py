"""The requests that were refused before they became turns, counted by minute, user and cause.

They are counted in memory and written in batches, so that a flood of them is no flood of writes.
"""

import asyncio
import logging
import time
from collections import Counter
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError

from bulkheads.admin.background import Background
from bulkheads.admin.search import Search
from bulkheads.admin.tables import TurnedAwayRow as Row
from bulkheads.orchestrator.conversation.causes import LIMITS, Cause
from bulkheads.storage.database import Database

logger = logging.getLogger(__name__)

_PAUSE_SECONDS = 5
_MOST_ROWS = 100
"""In one batch. Further requests are counted without their user."""


class TurnedAwayCounts:
    def __init__(self, database: Database, background: Background) -> None:
        self._database, self._background = database, background
        new = database.insert(Row.__table__)
        self._add = new.on_conflict_do_update(
            index_elements=["minute", "user_id", "code"],
            set_={"requests": Row.requests + new.excluded.requests},
        )
        self._unsaved: Counter[tuple[float, str, Cause]] = Counter()
        self._saving = asyncio.Lock()
        self._saver: asyncio.Task[None] | None = None

    def count(self, user: str | None, cause: Cause) -> None:
        minute = time.time() // 60 * 60
        key = (minute, user or "", cause)
        has_room = key in self._unsaved or len(self._unsaved) < _MOST_ROWS
        self._unsaved[key if has_room else (minute, "", cause)] += 1
        if self._saver is None or self._saver.done():
            self._saver = self._background.start(self._keep_saving())

    async def save(self) -> None:
        async with self._saving:
            counts, self._unsaved = self._unsaved, Counter()
            # They are in order, so that two replicas cannot each wait for the other's rows.
            rows = [
                {"minute": minute, "user_id": user, "code": cause, "requests": requests}
                for (minute, user, cause), requests in sorted(counts.items())
            ]
            try:
                if rows:
                    await self._database.execute(self._add.values(rows))
            except SQLAlchemyError as error:
                logger.warning("Some refused requests were not counted: %s", type(error).__name__)

    async def find(self, search: Search) -> list[dict[str, Any]]:
        """For each user and cause that match, the number of requests. The latest come first."""
        await self.save()
        last = func.max(Row.minute)
        sums = select(Row.user_id, Row.code, func.sum(Row.requests), last)
        sums = sums.where(*search.of_turned_away()).group_by(Row.user_id, Row.code)
        async with self._database.read() as db:
            found = await db.execute(
                sums.order_by(last.desc(), Row.user_id, Row.code).limit(search.limit)
            )
        return [
            {"user": user or None, "code": code, "limit": LIMITS.get(code)}
            | {"requests": requests, "last_minute": minute}
            for user, code, requests, minute in found
        ]

    async def total(self, search: Search) -> int:
        await self.save()
        requests = select(func.sum(Row.requests)).where(*search.of_turned_away())
        async with self._database.read() as db:
            return await db.scalar(requests) or 0

    async def _keep_saving(self) -> None:
        while self._unsaved:
            await self.save()
            await asyncio.sleep(_PAUSE_SECONDS)
