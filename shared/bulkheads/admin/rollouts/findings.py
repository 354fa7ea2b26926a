"""What a rollout has compared, the differences that it has met, and the examples that it keeps."""

import time
import uuid
from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import delete, func, select, update

from bulkheads.admin.rollouts.holds import Holds, holds_of
from bulkheads.admin.rollouts.record import Rollout
from bulkheads.admin.rollouts.rewordings import Rewordings
from bulkheads.admin.rollouts.tables import Comparison, Difference, Example
from bulkheads.contract import Result, Task
from bulkheads.contract.caps import compact, cut
from bulkheads.storage.database import Database

_EXAMPLES_OF_A_KIND = 3
_EXAMPLE_CHARS = 4_000


class Findings:
    def __init__(self, database: Database) -> None:
        self._database, self.rewordings = database, Rewordings(database)

    async def holds(self, rollout: Rollout) -> Holds:
        """Comparisons are read first, since a difference is on record before its comparison."""
        own = select(Comparison.operation).filter_by(rollout_id=rollout.id)
        async with self._database.read() as db:
            compared = list(await db.scalars(own))
        return holds_of(rollout, compared, await self.differences(rollout))

    async def note_compared(self, rollout: Rollout, operation: str) -> None:
        row = self._database.insert(Comparison).values(rollout_id=rollout.id, operation=operation)
        async with self._database.write() as db:
            await db.execute(row.on_conflict_do_nothing())

    async def differences(self, rollout: Rollout) -> dict[str, Difference]:
        own = select(Difference).filter_by(rollout_id=rollout.id).order_by(Difference.kind)
        async with self._database.read() as db:
            return {row.kind: row for row in await db.scalars(own)}

    async def meet(self, rollout: Rollout, kinds: Collection[str]) -> None:
        async with self._database.write() as db:
            for kind in sorted(kinds):
                row = self._database.insert(Difference).values(rollout_id=rollout.id, kind=kind)
                await db.execute(row.on_conflict_do_nothing())

    async def count(self, rollout: Rollout, found: Mapping[str, str]) -> None:
        """For each kind, add one to the column that it names."""
        async with self._database.write() as db:
            for kind, column in sorted(found.items()):  # in one order, or two could deadlock
                row = update(Difference).filter_by(rollout_id=rollout.id, kind=kind)
                await db.execute(row.values({column: getattr(Difference, column) + 1}))

    async def keep_example(
        self, rollout: Rollout, kind: str, who: tuple[str, float], task: Task, *pair: Result
    ) -> None:
        """`who` is the user, and when they asked."""
        own = select(func.count()).select_from(Example).filter_by(rollout_id=rollout.id, kind=kind)
        shown = {"task": cut(task.in_words(), _EXAMPLE_CHARS)}
        example = Example(
            id=uuid.uuid4().hex,
            rollout_id=rollout.id,
            kind=kind,
            user_id=who[0],
            pair=shown | dict(zip(("stable", "candidate"), map(_shown, pair), strict=True)),
            expires_at=time.time() + rollout.plan.example_seconds,
        )
        async with self._database.write(lock=f"rollout {rollout.expert}") as db:
            if (await db.scalar(own) or 0) < _EXAMPLES_OF_A_KIND:
                db.add(example)
        if await self._database.memory.forgotten_since(*who):
            await self.forget(who[0])

    async def examples(self, rollout: Rollout) -> list[dict[str, Any]]:
        own = select(Example).filter_by(rollout_id=rollout.id)
        fresh = own.where(Example.expires_at > time.time()).order_by(Example.kind, Example.id)
        async with self._database.read() as db:
            return [
                {"kind": row.kind, "expires_at": row.expires_at, **row.pair}
                for row in await db.scalars(fresh)
            ]

    async def drop_expired(self) -> None:
        expired = Example.expires_at <= time.time()
        async with self._database.read() as db:
            if await db.scalar(select(Example.id).where(expired).limit(1)) is None:
                return
        async with self._database.write() as db:
            await db.execute(delete(Example).where(expired))

    async def forget(self, user: str) -> None:
        async with self._database.write() as db:
            await db.execute(delete(Example).filter_by(user_id=user))


def _shown(result: Result) -> dict[str, str | None]:
    data = None if result.data is None else cut(compact(result.data), _EXAMPLE_CHARS)
    return {"status": result.status, "answer": cut(result.answer, _EXAMPLE_CHARS), "data": data}
