"""What the orchestrator deletes once `BULKHEADS_RETENTION_DAYS` have passed."""

from bulkheads.admin.tables import LedgerRow
from bulkheads.orchestrator.resent import KEEP_SECONDS
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.orchestrator.tables import SentReply, Work
from bulkheads.storage.database import Database
from bulkheads.storage.owners import prune_owners
from bulkheads.storage.pruning import DAY_SECONDS, prune


async def sweep(database: Database, settings: OrchestratorSettings) -> None:
    await prune(database, SentReply.at, KEEP_SECONDS)
    if settings.retention_days is None:
        return
    seconds = settings.retention_days * DAY_SECONDS
    await prune(database, LedgerRow.started_at, seconds)
    await prune_owners(database, seconds)
    # A repeat of a closed write is answered from its expert's own record. Open work always stays.
    await prune(database, Work.touched_at, seconds, Work.state == "closed")
    unanswerable = max(seconds, settings.approval_seconds)
    await prune(database, Work.touched_at, unanswerable, Work.state == "pending", ~Work.is_open)
