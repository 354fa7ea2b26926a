"""A report in words."""

from datetime import UTC, datetime

from reports.totals import Group, Row

_SHOWN = 12


def describe(title: str, group_by: Group, rows: list[Row], sign: str) -> str:
    if not rows:
        return f"{title}: there are no orders."
    total = sum(row.amount for row in rows)
    shown = rows[-_SHOWN:] if group_by == "month" else rows[:_SHOWN]
    lines = [f"{title} by {group_by}, {sign}{total:,.2f} in all (any cancelled orders included):"]
    lines += [
        f"- {row.key}: {sign}{row.amount:,.2f} in {_count(row.orders, 'order')}" for row in shown
    ]
    if len(rows) > len(shown):
        lines.append(f"- and {len(rows) - len(shown):,} more, which an export lists")
    return "\n".join(lines)


def staleness(as_of: float, asked_at: float) -> str:
    """Nothing if the figures hold every change made before the report was asked for."""
    if as_of >= asked_at:
        return ""
    age = max(1, round(asked_at - as_of))
    units = ((86_400, "day"), (3_600, "hour"), (60, "minute"), (1, "second"))
    old = next(_count(age // size, unit) for size, unit in units if age >= size)
    when = f"{datetime.fromtimestamp(as_of, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return f"I could not get the latest orders, so these figures are {old} old (as of {when})."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
