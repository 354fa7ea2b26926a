"""Making a call that blocks the event loop fail in a test, as it does under `langgraph dev`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from typing import Any

_LET_THROUGH = (
    *("os.stat", "os.listdir", "os.remove", "os.path.", "threading.Lock.acquire"),
    *("io.BufferedReader.read", "io.BufferedWriter.write", "io.TextIOWrapper."),
)
"""What that server does not mind."""
_DEBUGGER = (
    ("/bdb.py", "trace_dispatch"),
    ("/pdb.py", ("set_trace", "interaction")),
    ("/_pytest/debugging.py", "set_trace"),
)
"""It reads its files and the keyboard, and runs whatever is typed there."""

_is_served = ContextVar("is_served", default=False)


@contextmanager
def as_served() -> Iterator[None]:
    """Covers the block and the tasks that it starts. The test's own code may still block."""
    _watch()
    token = _is_served.set(True)
    try:
        yield
    finally:
        _is_served.reset(token)


@cache
def _watch() -> None:
    if not find_spec("blockbuster"):  # it comes with that server
        return
    from blockbuster import BlockBuster

    for name, function in BlockBuster().functions.items():
        if not name.startswith(_LET_THROUGH):
            function.can_block_predicate = _or_elsewhere(function.can_block_predicate)
            for file, names in _DEBUGGER:
                function.can_block_in(file, names)
            function.activate()


def _or_elsewhere(can_block: Callable[..., bool]) -> Callable[..., bool]:
    def predicate(*args: Any, **kwargs: Any) -> bool:
        return not _is_served.get() or can_block(*args, **kwargs)

    return predicate
