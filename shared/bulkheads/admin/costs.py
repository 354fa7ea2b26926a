"""What turns have cost. The database adds it up, so that no user waits for this process."""

from collections import defaultdict
from typing import Any

from sqlalchemy import text

from bulkheads.contract import Usage
from bulkheads.storage.database import Database

_TURNS = "SELECT width, count(*) FROM ledger WHERE started_at >= :since GROUP BY width"
_SUMS = """
SELECT width, expert, count(*) AS turns, sum(model_calls) AS model_calls,
    sum(input_tokens) AS input_tokens, sum(cached_tokens) AS cached_tokens,
    sum(output_tokens) AS output_tokens, sum(money) AS money, max(estimated) AS estimated,
    max(CASE WHEN money IS NULL THEN model_calls + input_tokens + output_tokens END) AS unpriced
FROM ledger_costs WHERE started_at >= :since GROUP BY width, expert
"""
"""Triggers on the ledger keep that table: see the migration 0007."""


async def summarise(database: Database, since: float) -> dict[str, Any]:
    async with database.read() as db:
        groups = (await db.execute(text(_SUMS), {"since": since})).all()
        at_width: dict[int, int] = dict((await db.execute(text(_TURNS), {"since": since})).all())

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
