"""Running the cases on both revisions. No proposal is approved, so no write lands."""

import asyncio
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
from bulkheads.admin.trial.cases import MOST_NAMED, Case, listed, misses, who_ran
from bulkheads.admin.trial.operations import Operations
from bulkheads.admin.trial.sending import as_copies, as_throwaway
from bulkheads.contract import Card, Result, Task
from bulkheads.errors import Refused
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.transport import Principal

_AT_ONCE = 4
_LOSES = 2.0
"""Two standard errors. It is less than a rollback needs, since the cases are looked at once."""


@dataclass(frozen=True)
class _Play:
    """One case, once on each revision."""

    missed: dict[str, set[str]]
    last: dict[str, Result]
    judged: Tally
    is_throwaway: bool
    """Whether it could not go as copies, and ran as a user who owns nothing."""

    @property
    def regressions(self) -> set[str]:
        """What the candidate got wrong and stable did not."""
        new = self.missed["candidate"] - self.missed["stable"]
        ended, has_mended = self.last["candidate"], self.missed["stable"] - self.missed["candidate"]
        if _severity(ended) > _severity(self.last["stable"]) and not has_mended:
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
        by_case = zip(cases, played, strict=True)
        throwaway = [case.id for case, plays in by_case if any(p.is_throwaway for p in plays)]
        try:
            _refuse_if_worse(cases, played)
            _refuse_if_blind(cases, played)
        except Refused as refusal:
            raise Refused(f"{refusal} {who_ran(throwaway)}".strip()) from None
        passed = [sum(not plays[-1].missed[side] for plays in played) for side in SIDES]
        return TrialScore(
            cases=len(cases), stable=passed[0], candidate=passed[1], as_throwaway=throwaway
        )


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
        raise Refused(" ".join([score, *worse[:MOST_NAMED]]))
    judged = total(each.judged for plays in played for each in plays)
    if judged["unlike"] and not judged["read"]:
        raise Refused("The judge gave no verdict on any case. The orchestrator's log says why.")
    if significance.loses(judged["lost"], judged["won"]) > _LOSES:
        lost = [c.id for c, plays in zip(cases, played, strict=True) if plays[0].judged["lost"]]
        raise Refused(
            f"The judge prefers stable's answer {judged['lost']:.0f} times, and the candidate's "
            f"{judged['won']:.0f}. See the cases {listed(lost)}."
        )


def _refuse_if_blind(cases: list[Case], played: list[list[_Play]]) -> None:
    """A pass must not be taken for a check of a user's data that no case has seen."""
    blind = [case for case, plays in zip(cases, played, strict=True) if _is_blind(case, plays[-1])]
    if len(blind) == len(cases) or (blind := [case for case in blind if case.user]):
        raise Refused(
            f"These cases check nothing without their user's data: {listed([c.id for c in blind])}."
            " Leave out `user`, and expect what a new user with that role would get."
        )


def _is_blind(case: Case, play: _Play) -> bool:
    """Whether it ran as a throwaway user, and the candidate could not fail what it expects."""
    if not play.is_throwaway:
        return False
    if play.missed["stable"] & play.missed["candidate"]:
        return True
    if case.tell or case.writes:
        return False
    if case.never or case.writes == []:  # a user who owns nothing meets these on any revision
        return case.user is not None
    return _severity(play.last["stable"]) > 0 and play.last["stable"].status != "needs_input"


async def _play(
    revisions: Revisions, expert: str, case: Case, operations: Operations, judge: Judge | None
) -> _Play:
    task = Task(expert=expert, **case.model_dump(include={"operation", "arguments", "instruction"}))
    results = {side: await as_copies(revisions, side, task, case.then) for side in SIDES}
    # Both revisions start again, even if only one skipped a copy, so that they have like users.
    if is_throwaway := any(was_passed_over(each) for side in SIDES for each in results[side]):
        results = {side: await as_throwaway(revisions, side, task, case.then) for side in SIDES}
    old, new = (results[side][0] for side in SIDES)
    judged = Tally()
    is_unlike = old.answer != new.answer and not (has_failed(old) or has_failed(new))
    if judge and case.instruction and is_unlike:
        judged = Tally(unlike=1).add(await judge.weigh(task, old, new))
    missed = {side: misses(case, results[side], operations) for side in SIDES}
    return _Play(missed, {side: results[side][-1] for side in SIDES}, judged, is_throwaway)


def _is_unanswered(result: Result) -> bool:
    return has_failed(result) or result.status in ("denied", "skipped", "pending")


def _severity(result: Result) -> int:
    """0 for an answer, 1 for a refusal, a question or an empty answer, and 2 for no answer."""
    return 2 if _is_unanswered(result) else int(shortfall(result) is not None)
