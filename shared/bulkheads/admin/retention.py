"""What the orchestrator deletes once `BULKHEADS_RETENTION_DAYS` have passed."""

from bulkheads.admin.tables import LedgerRow, TurnedAwayRow
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.orchestrator.writes.states import State
from bulkheads.orchestrator.writes.table import Work
from bulkheads.storage.database import Database
from bulkheads.storage.pruning import DAY_SECONDS, prune


async def sweep(database: Database, settings: OrchestratorSettings) -> None:
    if settings.retention_days is None:
        return
    seconds = settings.retention_days * DAY_SECONDS
    await prune(database, LedgerRow.started_at, seconds)
    await prune(database, TurnedAwayRow.minute, seconds)
    # A repeat of a closed write is answered from its expert's own record. Open work always stays,
    # and so does an outcome that its user has not been told.
    await prune(
        database, Work.touched_at, seconds, Work.state == State.CLOSED, Work.notice.is_(None)
    )
    unanswered = Work.state == State.PROPOSED, Work.opened_at.is_(None)
    await prune(database, Work.touched_at, max(seconds, settings.approval_seconds), *unanswered)
