"""The date and the time, for a prompt."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from bulkheads.settings import Settings


async def today(facts: dict[str, Any], settings: Settings) -> str:
    """The time of day is left out, because it would spoil a cached conversation."""
    moment = await _moment(facts, settings)
    return f"Today is {moment:%A, %Y-%m-%d} ({moment.tzinfo})."


async def now(facts: dict[str, Any], settings: Settings) -> str:
    moment = await _moment(facts, settings)
    return f"It is {moment:%A, %Y-%m-%d %H:%M} ({moment.tzinfo})."


async def _moment(facts: dict[str, Any], settings: Settings) -> datetime:
    zone: tzinfo = settings.time_zone or UTC
    if own := facts.get("time_zone"):
        # An author's own fact of this name may hold anything.
        with suppress(ZoneInfoNotFoundError, OSError, ValueError):
            zone = await asyncio.to_thread(ZoneInfo, str(own))
    moment = settings.today or datetime.now(zone)
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
