"""What takes the place of a server's background runs."""

import asyncio

from bulkheads.expert.job_runs import run_job
from bulkheads.expert.service import Service
from bulkheads.identity.tokens import Caller
from bulkheads.testing.blocking import as_served


class JobRuns:
    def __init__(self) -> None:
        self._runs: list[asyncio.Task[None]] = []

    def start(self, service: Service, caller: Caller, ticket: str) -> None:
        async def run() -> None:
            with as_served():
                await run_job(service, caller, ticket)

        self._runs.append(asyncio.create_task(run()))

    async def aclose(self) -> None:
        for run in self._runs:
            run.cancel()
        await asyncio.gather(*self._runs, return_exceptions=True)
