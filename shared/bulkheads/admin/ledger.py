"""The ledger: one row for each turn. Operators may read it, because it holds no payload."""

import json
import logging
from collections import OrderedDict
from typing import Any

from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncSession

from bulkheads.admin.background import Background
from bulkheads.admin.statuses import FAULTS, WORST_FIRST
from bulkheads.admin.tables import LedgerRow
from bulkheads.manifest import Manifest
from bulkheads.orchestrator import output
from bulkheads.orchestrator.turn import ABANDONED, Span, Turn
from bulkheads.settings import ORCHESTRATOR
from bulkheads.storage.database import Database

logger = logging.getLogger(__name__)

_MOST_OPEN_TURNS = 1_000


class Ledger:
    def __init__(
        self, database: Database, manifests: dict[str, Manifest], background: Background
    ) -> None:
        self._database, self._background = database, background
        self._sealed = {name for name, manifest in manifests.items() if manifest.sealed}
        self._unrecorded: OrderedDict[str, list[Span]] = OrderedDict()

    async def record(self, user: str, thread: str, turn: Turn) -> None:
        heard = self._unrecorded.pop(turn.trace_id, [])
        spans = [self._bare(span) for span in turn.all_spans()]
        try:
            async with self._database.write() as db:
                if any(span.status in FAULTS for span in spans):  # a thread holds no error's kind
                    row = await db.get(LedgerRow, turn.trace_id)
                    _restore_errors(spans, [*(_spans(row) if row else []), *heard])
                await self._store(db, user, thread, turn, spans, _status(turn))
        except SQLAlchemyError:  # the user's answer matters more
            logger.exception("ledger row lost: trace=%s", turn.trace_id)

    def observe(self, user: str, thread: str, trace: str, span: Span) -> None:
        """Keep a turn's calls until it is recorded. A run that is cancelled never gets that far."""
        spans = self._unrecorded.setdefault(trace, [])
        spans.append(self._bare(span))
        if len(self._unrecorded) > _MOST_OPEN_TURNS:
            self._unrecorded.popitem(last=False)
        if span.status == ABANDONED:
            self._background.start(self._record_abandoned(user, thread, trace, spans))

    async def _record_abandoned(self, user: str, thread: str, id: str, spans: list[Span]) -> None:
        async with self._database.write(lock=f"ledger {id}") as db:
            row, started = await db.get(LedgerRow, id), min(span.started_at for span in spans)
            earlier = [  # of the runs before an approval
                each for each in (_spans(row) if row else []) if each.started_at < started - 0.001
            ]
            times = dict.fromkeys(["received_at", "started_at"], row.started_at if row else started)
            turn = Turn(id=id, request_key=id, trace_id=id, **times)
            await self._store(db, user, thread, turn, earlier + spans, ABANDONED)

    async def _store(
        self, db: AsyncSession, user: str, thread: str, turn: Turn, spans: list[Span], status: str
    ) -> None:
        bare = turn.model_copy(update={"steps": [], "spans": spans})
        trace, cost = output.trace(bare), output.cost(bare)
        for span, shown in zip(bare.all_spans(), trace["spans"], strict=True):
            del shown["steps"]
            shown |= {"operation": shown.pop("task")["operation"], "error": span.error}
        values: dict[str, Any] = {
            "width": len(set(cost["by_expert"]) - {ORCHESTRATOR}),
            "trace": trace,
            "cost": cost,
            "status": status,
            "experts": json.dumps(sorted({(span.expert, span.revision) for span in spans})),
        }
        own = {"trace_id": turn.trace_id, "user_id": user, "thread_id": thread}
        row = self._database.insert(LedgerRow).values(started_at=turn.started_at, **own, **values)
        is_own = LedgerRow.user_id == user
        await db.execute(
            row.on_conflict_do_update(index_elements=["trace_id"], set_=values, where=is_own)
        )

    def _bare(self, span: Span) -> Span:
        operation = (span.task or {}).get("operation")
        shown = "(sealed)" if span.expert in self._sealed else operation
        return span.model_copy(update={"task": {"operation": shown}, "steps": []})


def _spans(row: LedgerRow) -> list[Span]:
    return [
        Span(**span, started_at=row.started_at + span["start_ms"] / 1000, task=span)
        for span in row.trace["spans"]
    ]


def _restore_errors(spans: list[Span], known: list[Span]) -> None:
    errors = {(each.expert, each.status, each.ms): each.error for each in known}
    for span in spans:
        span.error = errors.get((span.expert, span.status, span.ms))


def _status(turn: Turn) -> str:
    """How it ended for its user. A refusal that the planner has got round does not count."""
    steps = [s for s in turn.steps if not (s.is_for_planner and s.round < turn.rounds)]
    ended: set[str] = {step.result.status for step in steps if step.result}
    ended |= {span.status for span in turn.spans if span.kind == "plan"}
    ended |= {"refused"} if turn.stopped else set()
    return next((each for each in WORST_FIRST if each in ended), "ok")
