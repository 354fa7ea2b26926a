"""One row for each turn, which operators may read because it holds no payload."""

import logging

from sqlalchemy.exc import SQLAlchemyError

from bulkheads.settings import ORCHESTRATOR
from orchestrator import output
from orchestrator.run import Run
from orchestrator.service import database
from orchestrator.tables import LedgerRow
from orchestrator.turn import Turn

logger = logging.getLogger(__name__)


async def record(run: Run, turn: Turn) -> None:
    trace, cost = output.trace(turn), output.cost(turn)
    for span in trace["spans"]:
        del span["steps"]
        span["operation"] = (span.pop("task") or {}).get("operation")
    values = {"width": len(set(cost["by_expert"]) - {ORCHESTRATOR}), "trace": trace, "cost": cost}
    row = database.insert(LedgerRow).values(
        trace_id=turn.trace_id,
        user_id=run.who.user,
        thread_id=run.thread,
        started_at=turn.started_at,
        **values,
    )
    own = LedgerRow.user_id == run.who.user
    try:
        async with database.write() as db:
            await db.execute(
                row.on_conflict_do_update(index_elements=["trace_id"], set_=values, where=own)
            )
    except SQLAlchemyError:  # the user's answer matters more
        logger.exception("ledger row lost: trace=%s", turn.trace_id)
