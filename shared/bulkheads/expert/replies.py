"""Whatever an operation returned, as text for a person and JSON for a program."""

import dataclasses
from collections.abc import Iterator, Mapping, Set
from decimal import Decimal
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from sqlalchemy import MappingResult, Result, Row, ScalarResult, inspect
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import DeclarativeBase

from bulkheads.expert.call import Reply

_LISTS = (list, tuple, Set, Iterator, Result, ScalarResult, MappingResult)


def as_reply(value: Any, effect: str | None = None) -> Reply:
    if isinstance(value, str):
        return Reply(value)
    if isinstance(value, Reply):
        return Reply(value.answer, _as_json(_plain(value.data)))
    plain = _plain(value)
    words = _in_words(plain)
    if effect:
        says_more = not isinstance(plain, bool) and plain not in (None, [], {})
        words = f"Done: {effect}\n\n{words}" if says_more else f"Done: {effect}"
    return Reply(words, _as_json(plain))


async def loaded_reply(db: AsyncSession, value: Any, effect: str | None = None) -> Reply:
    """`as_reply`, which may load a row's deferred columns and those that the database has set."""
    return await db.run_sync(lambda _: as_reply(value, effect))


def _plain(value: Any) -> Any:
    """JSON, but for its decimals, whose digits the words keep."""
    if isinstance(value, Decimal):
        return value if value.is_finite() else None
    if isinstance(value, BaseModel):
        return _plain(value.model_dump())
    if isinstance(value, DeclarativeBase):
        columns = inspect(type(value)).column_attrs
        return {column.key: _plain(getattr(value, column.key)) for column in columns}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _plain(dataclasses.asdict(value))
    if isinstance(value, Row):
        return _plain(value._asdict())
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, _LISTS):
        return [_plain(each) for each in value]
    if hasattr(value, "tolist"):  # the numbers and arrays of numpy and its like
        return _plain(value.tolist())
    return to_jsonable_python(value, inf_nan_mode="null")


def _as_json(plain: Any) -> Any:
    if isinstance(plain, dict):
        return {key: _as_json(each) for key, each in plain.items()}
    if isinstance(plain, list):
        return [_as_json(each) for each in plain]
    return float(plain) if isinstance(plain, Decimal) else plain


def _in_words(plain: Any) -> str:
    if isinstance(plain, dict) and {"name", "base64"} <= plain.keys():  # a file
        return str(plain["name"])
    if isinstance(plain, dict):
        return ", ".join(f"{key.replace('_', ' ')}: {_in_words(v)}" for key, v in plain.items())
    if isinstance(plain, list):
        return "; ".join(map(_in_words, plain)) or "none"
    if isinstance(plain, Decimal):
        return f"{plain:f}"
    return "none" if plain is None else str(plain)
