"""Marking each log line with the turn that it belongs to, so that `bulkheads logs` can find it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_trace_id: ContextVar[str | None] = ContextVar("trace_id", default=None)


@contextmanager
def of_turn(trace_id: str | None) -> Iterator[None]:
    token = _trace_id.set(trace_id)
    try:
        yield
    finally:
        _trace_id.reset(token)


@contextmanager
def marking_turns() -> Iterator[None]:
    """End each message that is logged within `of_turn` with `trace=ID`.

    It is a part of the message because each server formats records in its own way.
    """
    make_record = logging.getLogRecordFactory()

    def marked(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record, trace_id = make_record(*args, **kwargs), _trace_id.get()
        if trace_id and isinstance(record.msg, str) and "trace=" not in record.msg:
            record.msg += f" trace={trace_id}"
        return record

    logging.setLogRecordFactory(marked)
    try:
        yield
    finally:
        logging.setLogRecordFactory(make_record)
