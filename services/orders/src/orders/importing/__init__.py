"""`bulkheads import orders`: read and check the whole file, then save what differs."""

import asyncio

from sqlalchemy import select

from bulkheads import BulkheadsError, ImportJob
from orders.importing.saving import save
from orders.importing.shop_json import read_json
from orders.importing.table import read_table

_READERS = {".json": read_json} | dict.fromkeys(
    (".csv", ".tsv", ".txt", ".xlsx", ".xlsm"), read_table
)


async def import_shop(job: ImportJob) -> str:
    if (read := _READERS.get(job.path.suffix.lower())) is None:
        raise BulkheadsError(f"Cannot import {job.path}. Give one .json, .csv or .xlsx file.")
    reading = asyncio.create_task(asyncio.to_thread(read, job.path, job.options or {}))
    while not (await asyncio.wait([reading], timeout=20))[0]:
        await job.db.execute(select(1))  # Postgres ends a transaction that stays idle
    return await save(reading.result(), job)
