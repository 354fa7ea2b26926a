"""What turns have cost. The database adds it up, so that no user waits for this process."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, case, column, func, select, table

from bulkheads.admin.tables import LedgerRow
from bulkheads.contract import Usage
from bulkheads.storage.database import Database

_NUMBERS = ("model_calls", "input_tokens", "cached_tokens", "output_tokens", "money")
_OTHERS = ("trace_id", "started_at", "width", "expert", "estimated")
_COSTS = table("ledger_costs", *map(column, _NUMBERS + _OTHERS)).c
"""Triggers on the ledger keep that table: see the migration 0007."""
_SPENT = _COSTS.model_calls + _COSTS.input_tokens + _COSTS.output_tokens
_SUMS = select(
    _COSTS.width,
    _COSTS.expert,
    func.count().label("turns"),
    *(func.sum(_COSTS[name]).label(name) for name in _NUMBERS),
    func.max(_COSTS.estimated).label("estimated"),
    func.max(case((_COSTS.money.is_(None), _SPENT))).label("unpriced"),
).group_by(_COSTS.width, _COSTS.expert)
_TURNS = select(LedgerRow.width, func.count()).group_by(LedgerRow.width)


async def summarise(
    database: Database,
    since: float,
    until: float | None = None,
    only: Sequence[ColumnElement[bool]] = (),
) -> dict[str, Any]:
    """Sum the turns of that time. `only` holds any further conditions on the ledger."""

    def during(at: Any) -> list[ColumnElement[bool]]:
        return [at >= since] if until is None else [at >= since, at < until]

    matching = [*during(LedgerRow.started_at), *only]
    if only:
        sums = _SUMS.where(_COSTS.trace_id.in_(select(LedgerRow.trace_id).where(*matching)))
    else:
        sums = _SUMS.where(*during(_COSTS.started_at))
    async with database.read() as db:
        groups = (await db.execute(sums)).all()
        at_width: dict[int, int] = dict((await db.execute(_TURNS.where(*matching))).all())

    with_expert = defaultdict[str, int](int)
    by_expert, by_width = defaultdict[str, Usage](Usage), defaultdict[int, Usage](Usage)
    for group in groups:
        usage = Usage(**{k: v for k, v in group._asdict().items() if v is not None})
        if group.unpriced and usage.money is not None:  # as when two usages are added
            usage.estimated = True
        with_expert[group.expert] += group.turns
        by_expert[group.expert] += usage
        by_width[group.width] += usage
    turns = sum(at_width.values())
    return {
        "turns": turns,
        "total": _line(turns, sum(by_width.values(), Usage())),
        "by_expert": {name: _line(n, by_expert[name]) for name, n in sorted(with_expert.items())},
        "by_width": {str(w): _line(n, by_width[w]) for w, n in sorted(at_width.items())},
    }


def _line(turns: int, usage: Usage) -> dict[str, Any]:
    return {"turns": turns} | usage.model_dump()
