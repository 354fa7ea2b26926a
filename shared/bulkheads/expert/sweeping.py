"""Deleting what has expired: paused threads, the history of conversations, and old jobs."""

import asyncio
import logging
import time

from sqlalchemy import delete

from bulkheads.storage.database import Database
from bulkheads.storage.tables import Exchange, JobRecord, PausedThread

logger = logging.getLogger(__name__)

_SWEEP_SECONDS = 600
_JOB_KEEP_SECONDS = 7 * 24 * 3600


async def sweep(database: Database, history_seconds: float) -> None:
    now = time.time()
    try:
        async with database.write() as db:
            await db.execute(delete(PausedThread).where(PausedThread.expires_at <= now))
            await db.execute(delete(Exchange).where(Exchange.at <= now - history_seconds))
            await db.execute(delete(JobRecord).where(JobRecord.ends_at <= now - _JOB_KEEP_SECONDS))
    except Exception:
        logger.exception("Expired rows could not be deleted.")


async def keep_sweeping(database: Database, history_seconds: float) -> None:
    while True:
        await asyncio.sleep(_SWEEP_SECONDS)
        await sweep(database, history_seconds)
