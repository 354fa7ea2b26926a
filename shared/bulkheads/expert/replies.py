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

from bulkheads.contract.effects import in_lines
from bulkheads.contract.values import levels
from bulkheads.expert.call import Reply

_LISTS = (list, tuple, Set, Iterator, Result, ScalarResult, MappingResult)


class LaidOut(Reply):
    """The reply of an operation that gave data and no words."""


def as_reply(value: Any, effect: str | None = None) -> Reply:
    if isinstance(value, str):
        return Reply(value)
    if isinstance(value, Reply):
        return dataclasses.replace(value, data=_as_json(_plain(value.data)))
    plain = _plain(value)
    if effect and (isinstance(plain, bool) or plain in (None, [], {})):
        return Reply(f"Done: {effect}", plain)
    shown = _as_shown(plain)
    rows = shown if isinstance(shown, list) else [shown]
    words = _in_words(shown) if all(map(_is_flat, rows)) else in_lines(shown)
    return LaidOut(f"Done: {effect}\n\n{words}" if effect else words, _as_json(plain))


def fields_of(reply: Reply) -> dict[str, Any]:
    """What a result takes from a reply, beside its answer."""
    return {"data": reply.data, "laid_out": isinstance(reply, LaidOut)}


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


def _as_shown(plain: Any) -> Any:
    if isinstance(plain, dict) and {"name", "base64"} <= plain.keys():  # a file
        return str(plain["name"])
    if isinstance(plain, dict):
        return {key: _as_shown(each) for key, each in plain.items()}
    if isinstance(plain, list):
        return [_as_shown(each) for each in plain]
    return f"{plain:f}" if isinstance(plain, Decimal) else plain


def _is_flat(row: Any) -> bool:
    """An object within another cannot be told from it on one line."""
    return not any(isinstance(each, dict) for level in levels(row)[1:] for each in level)


def _in_words(shown: Any) -> str:
    if isinstance(shown, dict):
        return ", ".join(f"{key.replace('_', ' ')}: {_in_words(v)}" for key, v in shown.items())
    if isinstance(shown, list):
        return "; ".join(map(_in_words, shown)) or "none"
    return "none" if shown is None else str(shown)
