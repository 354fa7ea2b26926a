"""Sending one case to one revision: as copies for its user, or for real as a throwaway user."""

import asyncio
import logging
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from bulkheads.admin.rollouts.revisions import Revisions
from bulkheads.contract import Result, Task
from bulkheads.errors import Refused
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.transport import Principal
from bulkheads.manifest import MEMORY_SCOPE

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5


async def as_copies(revisions: Revisions, side: str, task: Task, then: list[str]) -> list[Result]:
    """A copy changes nothing, so it may name a real user. A wrapped graph or a job skips it."""

    async def send(task: Task) -> Result:
        return (await revisions.copy(side, task, trace_id=uuid.uuid4().hex)).result

    return await _converse(send, task, then)


async def as_throwaway(
    revisions: Revisions, side: str, task: Task, then: list[str]
) -> list[Result]:
    """The tasks really run, so their user is new, has only the case's role, and is then erased."""
    who = replace(revisions.who, user=f"rollout-case-{uuid.uuid4().hex}")
    try:
        return await _converse(partial(_run, revisions.clients[side].aside(), who), task, then)
    finally:
        await _erase(revisions, side, task.expert, who.user)


async def _converse(
    send: Callable[[Task], Awaitable[Result]], task: Task, then: list[str]
) -> list[Result]:
    results = [await send(task)]
    for words in then:
        if (asked := results[-1].question) and asked.thread_id:
            break  # a wrapped graph may make its change on the reply
        results.append(await send(Task(expert=task.expert, instruction=words, reply_to=asked)))
    return results


async def _run(client: ExpertClient, who: Principal, task: Task) -> Result:
    """Send a task, and follow its job to the end. A job that is given up on is cancelled."""
    result = await client.send(task, replace(who, trace_id=uuid.uuid4().hex))
    try:
        for _ in range(int(client.manifests[task.expert].limits.job_seconds / _POLL_SECONDS)):
            if result.status != "pending":
                break
            await asyncio.sleep(_POLL_SECONDS)
            result = await client.poll(task.expert, str(result.ticket), who) or result
    finally:
        if result.status == "pending":
            await client.poll(task.expert, str(result.ticket), who, cancel=True)
    return result


async def _erase(revisions: Revisions, side: str, expert: str, user: str) -> None:
    """The revisions share a database, so the other one can do it if this one has died."""
    for each in sorted(revisions.clients, key=lambda each: each != side):
        try:
            client = revisions.clients[each]
            await client.request("DELETE", expert, "/memory", user=user, scopes=[MEMORY_SCOPE])
            return
        except Exception as error:
            logger.warning("%s did not erase %s: %s", each, user, type(error).__name__)
    raise Refused(
        f"Neither revision of {expert} could erase the throwaway user of a case. Once {expert} "
        f"answers, run `bulkheads memory forget --user {user}` and start again."
    )
