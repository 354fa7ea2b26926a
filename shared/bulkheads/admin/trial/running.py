"""Running the cases on both revisions. No proposal is approved, so no write lands."""

import asyncio
import uuid
from dataclasses import dataclass

from bulkheads.admin.rollouts import significance
from bulkheads.admin.rollouts.judge import Judge
from bulkheads.admin.rollouts.record import TrialScore
from bulkheads.admin.rollouts.revisions import Revisions
from bulkheads.admin.rollouts.tally import (
    SIDES,
    Tally,
    has_failed,
    shortfall,
    total,
    was_passed_over,
)
from bulkheads.admin.trial.cases import Case, misses
from bulkheads.admin.trial.operations import Operations
from bulkheads.contract import Card, Result, Task
from bulkheads.errors import Refused
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.transport import Principal

_AT_ONCE = 4
_NAMED = 10
_POLL_SECONDS = 0.5
_LOSES = 2.0
"""Two standard errors. It is less than a rollback needs, since the cases are looked at once."""


@dataclass(frozen=True)
class _Play:
    """One case, once on each revision."""

    missed: dict[str, set[str]]
    last: dict[str, Result]
    judged: Tally

    @property
    def regressions(self) -> set[str]:
        """What the candidate got wrong and stable did not."""
        new = self.missed["candidate"] - self.missed["stable"]
        ended, has_mended = self.last["candidate"], self.missed["stable"] - self.missed["candidate"]
        if _falls_short(ended) and not (_falls_short(self.last["stable"]) or has_mended):
            new |= {"gave an empty answer" if ended.status == "ok" else f"ended as {ended.status}"}
        return new


class Trial:
    def __init__(self, experts: ExpertClient, judge: Judge | None) -> None:
        self._experts, self._judge = experts, judge

    async def run(
        self, card: Card, expert: str, url: str, cases: list[Case], by: str
    ) -> TrialScore:
        """Raise `Refused` if the candidate does worse. A case must go wrong twice to count."""
        operations, places = Operations([card]), asyncio.Semaphore(_AT_ONCE)
        is_sealed = self._experts.manifests[expert].sealed
        # Whether a phrase was told is itself a reading of that user's data.
        if is_sealed and (other := next((c for c in cases if c.user not in (None, by)), None)):
            raise Refused(f"{expert} is sealed, so case {other.id} may be run only as {by}.")
        judge = None if is_sealed else self._judge

        async def play(case: Case) -> list[_Play]:
            revisions = Revisions(self._experts, url, Principal(case.user or by, case.role))
            async with places:
                plays = [await _play(revisions, expert, case, operations, judge)]
                if plays[0].regressions or plays[0].judged["lost"] or plays[0].judged["won"]:
                    plays.append(await _play(revisions, expert, case, operations, judge))
            return plays

        played = await asyncio.gather(*map(play, cases))
        _refuse_if_worse(cases, played)
        passed = [sum(not plays[-1].missed[side] for plays in played) for side in SIDES]
        return TrialScore(cases=len(cases), stable=passed[0], candidate=passed[1])


def _refuse_if_worse(cases: list[Case], played: list[list[_Play]]) -> None:
    if all(_is_unanswered(plays[0].last["stable"]) for plays in played):
        status = played[0][0].last["stable"].status
        raise Refused(f"The stable revision answers none of the cases: the first ends as {status}.")
    worse = [
        f"In case {case.id} it {' and '.join(sorted(plays[-1].regressions))}."
        for case, plays in zip(cases, played, strict=True)
        if all(each.regressions for each in plays)
    ]
    if worse:
        score = f"The candidate does worse than stable on {len(worse)} of {len(cases)} cases."
        raise Refused(" ".join([score, *worse[:_NAMED]]))
    judged = total(each.judged for plays in played for each in plays)
    if judged["unlike"] and not judged["read"]:
        raise Refused("The judge gave no verdict on any case. The orchestrator's log says why.")
    if significance.loses(judged["lost"], judged["won"]) > _LOSES:
        lost = [c.id for c, plays in zip(cases, played, strict=True) if plays[0].judged["lost"]]
        raise Refused(
            f"The judge prefers stable's answer {judged['lost']:.0f} times, and the candidate's "
            f"{judged['won']:.0f}. See the cases {', '.join(lost[:_NAMED])}."
        )


async def _play(
    revisions: Revisions, expert: str, case: Case, operations: Operations, judge: Judge | None
) -> _Play:
    task = Task(expert=expert, **case.model_dump(include={"operation", "arguments", "instruction"}))
    results = {side: await _converse(revisions, side, task, case.then) for side in SIDES}
    old, new = (results[side][0] for side in SIDES)
    judged = Tally()
    is_unlike = old.answer != new.answer and not (has_failed(old) or has_failed(new))
    if judge and case.instruction and is_unlike:
        judged = Tally(unlike=1).add(await judge.weigh(task, old, new))
    missed = {side: misses(case, results[side], operations) for side in SIDES}
    return _Play(missed, {side: results[side][-1] for side in SIDES}, judged)


async def _converse(revisions: Revisions, side: str, task: Task, then: list[str]) -> list[Result]:
    results = [await _ask(revisions, side, task)]
    for words in then:
        if (asked := results[-1].question) and asked.thread_id:
            break  # a wrapped graph may make its change on the reply
        following = Task(expert=task.expert, instruction=words, reply_to=asked)
        results.append(await _ask(revisions, side, following))
    return results


async def _ask(revisions: Revisions, side: str, task: Task) -> Result:
    """A wrapped graph and a job take no copy, so they get the task itself."""
    task = task.model_copy(update={"trace_id": uuid.uuid4().hex})
    if was_passed_over(result := (await revisions.copy(side, task)).result):
        result = (await revisions.ask(side, task)).result
    client = revisions.clients[side]
    for _ in range(int(client.manifests[task.expert].limits.job_seconds / _POLL_SECONDS)):
        if result.status != "pending":
            break
        await asyncio.sleep(_POLL_SECONDS)
        result = await client.poll(task.expert, str(result.ticket), revisions.who) or result
    return result


def _is_unanswered(result: Result) -> bool:
    return has_failed(result) or result.status in ("denied", "skipped", "pending")


def _falls_short(result: Result) -> bool:
    return _is_unanswered(result) or shortfall(result) is not None
