"""The background run of a job."""

import asyncio
from datetime import UTC, datetime

from sqlalchemy.exc import SQLAlchemyError

from bulkheads.contract import Result
from bulkheads.contract.envelope import unpack
from bulkheads.expert import jobs
from bulkheads.expert.attempt import Progress
from bulkheads.expert.execute import carry_out, make_attempt
from bulkheads.expert.service import Service
from bulkheads.identity.tokens import Caller
from bulkheads.storage.tables import JobRecord

_BEAT_SECONDS = 1


async def run_job(service: Service, caller: Caller, ticket: str) -> None:
    """Work on a job until it ends, or until its record says that it is no longer this run's."""
    async with service.lifetime.for_run():
        if job := await jobs.claim(service, caller, ticket):
            await _work_on(service, job)


async def _work_on(service: Service, job: JobRecord) -> None:
    ticket = job.ticket
    task, envelope = unpack(job.given["task"])
    envelope.deadline = datetime.fromtimestamp(job.ends_at, UTC)
    attempt = make_attempt(service, task, envelope, Caller.model_validate(job.given["caller"]))
    attempt.progress = progress = Progress()
    earlier = Result.model_validate(job.result).usage  # of the runs that died
    earlier += jobs.since_last_beat(service, runs=job.runs - 1)

    service.jobs[ticket] = work = asyncio.create_task(carry_out(attempt))
    try:
        while (await asyncio.wait([work], timeout=_BEAT_SECONDS))[1]:
            try:
                if not await jobs.beat(service, job, progress.text, earlier + attempt.meter.usage):
                    return
            except SQLAlchemyError as error:  # the work may well outlast this
                service.log_fault(f"A job's heartbeat was lost: trace={envelope.trace_id}", error)
        if not work.cancelled():
            result = _without_handoff(work.result(), service)
            result.usage += earlier
            await jobs.end(service, job, result)
    finally:
        progress.is_over = True
        work.cancel()
        if service.jobs.get(ticket) is work:
            del service.jobs[ticket]


def _without_handoff(result: Result, service: Service) -> Result:
    if result.status != "handoff":
        return result
    mistake = "A job cannot hand over, since its turn has ended. Raise Handoff in a quick task."
    service.log_fault(mistake, TypeError(mistake))
    return result.model_copy(update={"status": "failed", "answer": mistake, "handoff": None})
