"""The job's experts in Bulkheads."""

import time

from sqlalchemy import Column, Double, MetaData, String, Table

from benchmarks.rivals import job
from bulkheads import Call, Expert

HOLDS = Table("holds", MetaData(), Column("record_id", String), Column("made_at", Double))
"""It has no key, so a write that was made twice would show."""


def make_expert(name: str) -> Expert:
    writes = name == job.WRITER
    expert = Expert(name, job.DESCRIPTIONS[name], tables=HOLDS.metadata if writes else None)
    for record in job.RECORDS[name]:
        _add_read(expert, record)
    if writes:
        expert.write(scope="use")(hold_parcel)
    return expert


async def hold_parcel(call: Call, record_id: str) -> str:
    """Keep a parcel at the depot."""
    await call.confirm(f"Hold {record_id} at the depot")
    await call.db.execute(HOLDS.insert().values(record_id=record_id, made_at=time.time()))
    return job.held(record_id)


def _add_read(expert: Expert, record: str) -> None:
    async def get(call: Call, record_id: str) -> str:
        return job.state_of(record, record_id)

    get.__name__, get.__doc__ = f"get_{record}", f"Get the state of one {record}."
    expert.read(scope="use")(get)
