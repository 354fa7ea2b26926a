"""Stopping the clocks while `pdb` waits at its prompt.

Deadlines, leases, tokens and approvals then expire no sooner than they would without the pause.
"""

import pdb
import threading
import time
from bdb import BdbQuit
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch


class _Clocks:
    """They are the real ones until the first pause, and from then on are behind by all pauses."""

    def __init__(self, restoring: ExitStack) -> None:
        self._restoring = restoring
        self._wall = restoring.enter_context(ExitStack())
        self._real = time.monotonic
        self._behind = 0.0
        self._stopped_at: float | None = None

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """They stand still meanwhile, since the event loop runs on if another thread is paused."""
        if self._stopped_at is not None:  # this is a debugger within the debugger
            yield
            return
        if time.monotonic != self._monotonic:
            self._restoring.enter_context(patch.object(time, "monotonic", self._monotonic))
        now, self._stopped_at = time.time(), self._monotonic()
        self._set_wall(now, tick=False)
        try:
            yield
        finally:
            self._set_wall(now, tick=True)
            self._behind = self._real() - self._stopped_at
            self._stopped_at = None

    def _monotonic(self) -> float:
        return self._stopped_at or self._real() - self._behind

    def _set_wall(self, now: float, *, tick: bool) -> None:
        if find_spec("time_machine"):  # it comes with the `bulkheads` command
            from time_machine import travel

            self._wall.close()
            self._wall.enter_context(travel(now, tick=tick))


@contextmanager
def _hooked() -> Iterator[None]:
    interact, one_prompt = pdb.Pdb.interaction, threading.RLock()
    quits: list[Exception] = []

    def interaction(debugger: pdb.Pdb, *where: Any) -> None:
        with one_prompt, clocks.stopped():
            try:
                interact(debugger, *where)
            except Exception as error:  # pytest's `quit` raises its own
                quits.append(error)
                raise
        if debugger.quitting:
            quits.append(BdbQuit())

    try:
        with ExitStack() as restoring, patch.object(pdb.Pdb, "interaction", interaction):
            clocks = _Clocks(restoring)
            yield
    finally:
        if quits:  # the expert has turned it into a `failed` result
            raise quits[0]


_hook, _harnesses = ExitStack(), 0


@contextmanager
def debuggable() -> Iterator[None]:
    """The block of one harness. The clocks are put right when the last harness has closed."""
    global _harnesses
    if not _harnesses:
        _hook.enter_context(_hooked())
    _harnesses += 1
    try:
        yield
    finally:
        _harnesses -= 1
        if not _harnesses:
            _hook.close()
