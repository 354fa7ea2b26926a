"""The ledger: the operator's view of each turn, in a form that is quick to search."""

import json
import logging
from typing import Any

from sqlalchemy import Executable, update
from sqlalchemy.exc import SQLAlchemyError

from bulkheads.admin.tables import LedgerRow
from bulkheads.orchestrator.conversation.views.trace import LedgerEntry
from bulkheads.settings import ORCHESTRATOR
from bulkheads.storage.database import Database

logger = logging.getLogger(__name__)


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database, new = database, database.insert(LedgerRow.__table__)
        changing = ("width", "trace", "cost", "status", "causes", "experts")
        later = {name: new.excluded[name] for name in changing}
        self._put = new.on_conflict_do_update(index_elements=["trace_id"], set_=later)

    async def record(self, user: str, thread: str, entry: LedgerEntry) -> None:
        trace = entry.trace
        experts = sorted({(span["expert"], span["revision"]) for span in trace["spans"]})
        values: dict[str, Any] = {
            "width": len(set(entry.cost["by_expert"]) - {ORCHESTRATOR}),
            "trace": trace,
            "cost": entry.cost,
            "status": entry.status,
            "causes": entry.causes,
            "experts": json.dumps(experts),
        }
        own = {"trace_id": trace["id"], "user_id": user, "thread_id": thread}
        await self._write(
            trace["id"], self._put, values | own | {"started_at": trace["started_at"]}
        )

    async def note_overtaken(self, user: str, trace_id: str, status: str) -> None:
        waiting = update(LedgerRow).filter_by(
            trace_id=trace_id, user_id=user, status="needs_approval"
        )
        await self._write(trace_id, waiting.values(status=status))

    async def _write(self, trace_id: str, change: Executable, values: Any = None) -> None:
        try:
            await self._database.execute(change, values)
        except SQLAlchemyError:  # the user's answer matters more
            logger.exception("ledger row lost: trace=%s", trace_id)
