"""`bulkheads import orders`: read and check the whole file, then save what differs."""

import asyncio

from bulkheads import ImportJob
from orders.importing.saving import save
from orders.importing.shop_json import read_shop


async def import_shop(job: ImportJob) -> str:
    shop = await asyncio.to_thread(read_shop, job.path)
    return await save(shop, job)
