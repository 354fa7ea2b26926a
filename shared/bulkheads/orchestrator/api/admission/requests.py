"""Which requests the orchestrator takes, which wait their turn, and which are refused at once."""

import asyncio
import math
import re
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any

from langgraph_sdk import Auth
from starlette.requests import Request

from bulkheads.identity.tokens import Caller
from bulkheads.orchestrator.api.admission import bodies
from bulkheads.orchestrator.api.admission.rate import RequestRate
from bulkheads.orchestrator.api.admission.refusals import STARTS_A_RUN, OnTurnedAway, OverLimit
from bulkheads.orchestrator.api.admission.token_bucket import (
    BYTE_COST,
    MESSAGE_COST,
    REQUEST_COST,
    RUN_COST,
    Account,
    TokenBucket,
)
from bulkheads.orchestrator.api.admission.workers import Workers
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.server.limits import Body

_WORK = re.compile(STARTS_A_RUN + r"|\w+ .*/(memory|audit|facts)/?")
"""The requests that start a run, call the experts or lock a user's memory."""
_OTHERS_PER_RUN = 4
"""How many other requests, such as joins and reads of a thread, go with a user's share of runs."""
_LONGEST_WAIT_SECONDS = 30

_serving: ContextVar[set[str]] = ContextVar("serving")
"""Holds the user whose admitted request is being handled, until it ends."""


class Admission:
    def __init__(
        self,
        settings: OrchestratorSettings,
        rate: RequestRate,
        workers: Workers,
        bucket: TokenBucket,
    ) -> None:
        self._settings = settings
        self._rate = rate
        self._workers = workers
        self._bucket = bucket
        self._open: dict[str, Counter[str]] = {"work": Counter(), "other": Counter()}

    @asynccontextmanager
    async def admit(
        self, request: Request, caller: Caller | None, body: Body
    ) -> AsyncIterator[None]:
        """Raises `TurnedAway`. /mcp and /a2a call the server's own routes, and count only once."""
        if caller is None or caller.user in _serving.get(()):
            await body.read()
            yield
            return
        is_work = _WORK.fullmatch(f"{request.method} {request.scope['path']}")
        account: Account = (caller.user, "work" if is_work else "other")
        try:
            with self._within_share(account):
                await self._take_turn(account, body)
                _serving.set(serving := {caller.user})
                try:
                    yield
                finally:
                    serving.clear()  # the connection's next request may inherit this context
        except OverLimit as refusal:
            request.state.cause = refusal.cause
            raise

    async def admit_run(self, caller: Caller, note: OnTurnedAway) -> None:
        """For the auth handler: counts a run that came by no HTTP request, as over a WebSocket."""
        try:
            if caller.user not in _serving.get(()):
                await self._count(caller.user)
        except OverLimit as refusal:
            note(caller.user, refusal.cause)
            raise Auth.exceptions.HTTPException(429, str(refusal), refusal.headers) from None

    @contextmanager
    def _within_share(self, account: Account) -> Iterator[None]:
        user, kind = account
        share, own = self._settings.max_runs_per_user, self._open[kind]
        if kind == "work" and max(own[user], self._workers.count(user)) >= share:
            raise OverLimit("too_many_runs_for_user", 429, over_share(share), retry_after=1)
        if own[user] >= share * _OTHERS_PER_RUN:
            why = "You have too many connections open."
            raise OverLimit("too_many_runs_for_user", 429, why, retry_after=1)
        own[user] += 1
        try:
            yield
        finally:
            own -= Counter([user])

    async def _take_turn(self, account: Account, body: Body) -> None:
        user, kind = account
        if (wait := self._bucket.wait(account, time.monotonic())) > _LONGEST_WAIT_SECONDS:
            raise OverLimit("throttled", 429, "You have asked for a lot at once.", math.ceil(wait))
        cost: float = REQUEST_COST
        try:
            value = await body.read()
            messages = bodies.count_messages(value)
            if messages > (most := self._settings.max_messages):
                why = f"That is {messages:,} messages, and the limit is {most:,}."
                raise OverLimit("too_many_messages", 413, why)
            batch = len(value) if isinstance(value, list) else 0
            runs = max(1, batch) if kind == "work" else 0
            if runs:
                self._check_room(runs, value)
            for _ in range(runs):
                await self._count(user)
            cost += runs * RUN_COST + messages * MESSAGE_COST
        finally:  # a request that is refused has cost time too
            wait = self._bucket.charge(account, cost + body.size * BYTE_COST, time.monotonic())
        # The time at which a decision arrives tells a double click from an answer.
        if wait and not bodies.is_decision(value):
            await asyncio.sleep(wait)

    def _check_room(self, runs: int, value: Any) -> None:
        """A quarter of the workers are kept for requests of typed tasks, which need no model."""
        if runs > (share := self._settings.max_runs_per_user):
            why = f"That is {runs:,} runs in one batch, and the limit is {share}."
            raise OverLimit("too_many_runs_for_user", 413, why)
        most = self._settings.max_runs
        if not bodies.is_typed(value):
            most -= most // 4
        if max(self._open["work"].total() - 1, self._workers.count()) + runs > most:
            raise OverLimit(
                "too_many_runs", 503, "The assistant is too busy right now.", retry_after=2
            )

    async def _count(self, user: str) -> None:
        most = self._settings.requests_per_minute
        if await self._rate.count(user) > most:
            wait = 60 - int(time.time() % 60)
            why = f"Too many requests: the limit is {most} a minute."
            raise OverLimit("too_many_requests", 429, why, wait)


def over_share(share: int) -> str:
    return f"Too many requests at once: the limit is {share} for each user."
