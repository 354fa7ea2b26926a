"""Keeping up with the roles of users whose requests wait, since none of their tokens is kept."""

import asyncio
import logging
import time

from bulkheads.identity.tokens import Caller
from bulkheads.orchestrator.writes.repository import Writes

logger = logging.getLogger(__name__)

_MOST_CACHED = 4096
_AGAIN_SECONDS = 10
_TIMEOUT_SECONDS = 2


class SignIns:
    def __init__(self, writes: Writes) -> None:
        self._writes = writes
        self._noted_at: dict[tuple[str, tuple[str, ...], float], float] = {}
        self._noting: set[asyncio.Task[None]] = set()

    async def note(self, caller: Caller) -> None:
        """Record a token's role, once in a while. A silent database holds up no request long."""
        token, now = (caller.user, caller.roles, caller.signed_in_at), time.monotonic()
        if token in self._noted_at and now < self._noted_at[token] + _AGAIN_SECONDS:
            return
        if len(self._noted_at) >= _MOST_CACHED:
            self._noted_at.clear()
        self._noted_at[token] = now
        self._noting.add(noting := asyncio.create_task(self._record(caller)))
        noting.add_done_callback(self._noting.discard)
        await asyncio.wait([noting], timeout=_TIMEOUT_SECONDS)

    async def _record(self, caller: Caller) -> None:
        try:
            await self._writes.note_role(caller)
        except Exception as error:
            logger.warning("A user's role could not be recorded: %s", type(error).__name__)
