"""Asking either revision of one expert, for one user."""

import time
from dataclasses import dataclass, replace
from typing import Any

from bulkheads.contract import Result, Task
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.transport import Principal
from bulkheads.identity.tokens import Approval


@dataclass(frozen=True)
class Try:
    side: str
    result: Result
    ms: float


class Revisions:
    def __init__(self, experts: ExpertClient, url: str, who: Principal) -> None:
        self.clients = {"stable": experts, "candidate": experts.at(url)}
        self.who = who

    async def ask(
        self, side: str, task: Task, approval: Approval | None = None, **terms: Any
    ) -> Try:
        """`terms` replace fields of the `Principal` for this one send."""
        started, who = time.perf_counter(), replace(self.who, **terms)
        result = await self.clients[side].send(task, who, approval)
        return Try(side, result, (time.perf_counter() - started) * 1000)

    async def copy(self, side: str, task: Task, **terms: Any) -> Try:
        """Send a shadow, which changes nothing. Nobody waits for it, so its deadline is new."""
        return await self.ask(side, task, shadow=True, deadline=None, **terms)
