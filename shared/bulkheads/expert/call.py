"""What an operation is given, and what it gives back."""

import dataclasses
from collections.abc import Awaitable, Callable, Mapping
from decimal import Decimal
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from sqlalchemy import inspect
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import DeclarativeBase

from bulkheads.storage.database import Database


@dataclasses.dataclass
class Call:
    """The first argument of every operation."""

    user: str
    """Whom the token names. It is never taken from the task."""
    scopes: frozenset[str]
    db: AsyncSession
    """This expert's database. Only an approved write's changes are kept."""
    database: Database
    """For a transaction of a read's own, such as refreshing a cache. Never for a user's change."""
    memory: dict[str, Any]
    """This expert's JSON memory of the user. Changes are kept if the task ends `ok`."""
    facts: dict[str, Any]
    """The orchestrator's facts about the user that the manifest lists."""
    inputs: dict[str, Any]
    """The results of the tasks in `after`, by id."""
    suggested_facts: dict[str, Any]
    """Put a fact here to suggest it. It is reported in the result, and not stored."""
    key: str | None = None
    """A write's idempotency key, to hand to an outside system."""
    state: Any = None
    """What the expert's `@expert.lifespan` has yielded. Every task in this process shares it."""
    _confirm: Callable[[str], Awaitable[None]] | None = None
    _job: Any = dataclasses.field(default=None, repr=False)

    async def confirm(self, effect: str) -> None:
        """Stop until a person approves `effect`: what will happen, in words and money.

        A write runs up to here once to propose and again to apply, and goes on only if the
        effect is the same both times. Call it once, after the rules and before the change.
        """
        if self._confirm is None:
            raise TypeError("Only a write may call confirm(). Declare it with @expert.write.")
        await self._confirm(effect)


@dataclasses.dataclass(frozen=True)
class Reply:
    """Return this from an operation to word the answer yourself."""

    answer: str
    data: Any = None


def as_reply(value: Any, effect: str | None = None) -> Reply:
    """Whatever an operation returned, as text for a person and JSON for a program."""
    if isinstance(value, str):
        return Reply(value)
    if isinstance(value, Reply):
        return Reply(value.answer, _as_json(value.data))
    data = _as_json(value)
    return Reply(f"Done: {effect}" if effect else _in_words(data), data)


async def loaded_reply(db: AsyncSession, value: Any, effect: str | None = None) -> Reply:
    """`as_reply`, which may load a row's deferred columns and those that the database has set."""
    return await db.run_sync(lambda _: as_reply(value, effect))


def _as_json(value: Any) -> Any:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, BaseModel):
        return _as_json(value.model_dump())
    if isinstance(value, DeclarativeBase):
        columns = inspect(type(value)).column_attrs
        return {column.key: _as_json(getattr(value, column.key)) for column in columns}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _as_json(dataclasses.asdict(value))
    if isinstance(value, Mapping):
        return {str(key): _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(each) for each in value]
    return to_jsonable_python(value, inf_nan_mode="null")


def _in_words(data: Any) -> str:
    if isinstance(data, dict):
        return ", ".join(f"{key.replace('_', ' ')}: {_in_words(v)}" for key, v in data.items())
    if isinstance(data, list):
        return "; ".join(map(_in_words, data)) or "none"
    return "none" if data is None else str(data)
