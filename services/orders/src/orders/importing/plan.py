"""Sorting a file's records into those to add, to overwrite and to leave alone."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from pydantic_core import to_json
from sqlalchemy import inspect, select

from bulkheads import ImportJob
from orders.importing.shop import Row
from orders.tables import Imported

T = TypeVar("T")

_BATCH = 1000


@dataclass
class Plan:
    table: type[Imported]
    noun: str
    new: list[Row] = field(default_factory=list)
    updated: list[Row] = field(default_factory=list)
    same: int = 0
    kept: int = 0

    def keep(self, chosen: Callable[[Row], bool]) -> None:
        """Leave these records as they are, although the file could overwrite them."""
        rest = [row for row in self.updated if not chosen(row)]
        self.kept += len(self.updated) - len(rest)
        self.updated = rest

    def __str__(self) -> str:
        counts = {"new": len(self.new), "updated": len(self.updated)}
        counts |= {"unchanged": self.same, "kept": self.kept}
        told = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        return f"{self.noun}: {told or 'none'}."


async def make_plan(job: ImportJob, plan: Plan, rows: list[Row], only_add: bool) -> Plan:
    """Sort the rows by what must happen to them, and lock those that exist."""
    key = inspect(plan.table).primary_key
    for batch in batches(rows):
        query = select(plan.table.digest, plan.table.changed, *key).with_for_update()
        found = await job.db.execute(query.where(key[0].in_({row[key[0].name] for row in batch})))
        stored = {tuple(ids): (digest, changed) for digest, changed, *ids in found}
        for row in batch:
            row["digest"] = hashlib.blake2b(to_json(row), digest_size=16).hexdigest()
            row["changed"] = False
            digest, changed = stored.get(tuple(row[column.name] for column in key), (None, False))
            if digest is None:
                plan.new.append(row)
            elif only_add:
                plan.same += 1
            elif changed and not job.replace:
                plan.kept += 1
            elif changed or digest != row["digest"]:
                plan.updated.append(row)
            else:
                plan.same += 1
    return plan


def batches(rows: list[T]) -> Iterator[list[T]]:
    return (rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH))
