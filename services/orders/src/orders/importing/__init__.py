"""`bulkheads import orders`: read and check the whole file, then save what differs."""

import asyncio
from pathlib import Path

from sqlalchemy import select

from bulkheads import BulkheadsError, ImportJob
from orders.importing.line_items import read_line_items
from orders.importing.saving import save
from orders.importing.shop import Shop
from orders.importing.shop_json import read_shop

_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")


async def import_shop(job: ImportJob) -> str:
    reading = asyncio.create_task(asyncio.to_thread(_read, job.path, job.options or {}))
    while not (await asyncio.wait([reading], timeout=20))[0]:
        await job.db.execute(select(1))  # Postgres ends a transaction that stays idle
    return await save(reading.result(), job)


def _read(path: Path, options: dict[str, str]) -> Shop:
    if path.suffix.lower() in _TABLES:
        return read_line_items(path, options)
    if path.suffix.lower() != ".json":
        raise BulkheadsError(f"Cannot import {path}. Give one .json, .csv or .xlsx file.")
    return read_shop(path, options)
