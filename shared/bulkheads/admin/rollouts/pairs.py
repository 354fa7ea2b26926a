"""Learning from the two revisions' results for one task."""

import asyncio
import time
from dataclasses import dataclass

from bulkheads.admin.rollouts import differences
from bulkheads.admin.rollouts.differences import FIGURES, Parts, departs, words_of
from bulkheads.admin.rollouts.figures import figures_in
from bulkheads.admin.rollouts.findings import Findings
from bulkheads.admin.rollouts.judge import Judge
from bulkheads.admin.rollouts.record import Rollout, operation_of
from bulkheads.admin.rollouts.revisions import Revisions
from bulkheads.admin.rollouts.rewordings import changes_between
from bulkheads.admin.rollouts.tally import Tally, has_failed, shortfall, was_passed_over
from bulkheads.contract import Result, Task, fingerprint
from bulkheads.contract.caps import compact

_AGAIN = ("stable", "candidate", "stable", "stable", "stable")
"""Whom to ask again, in order, for as long as a new difference holds up. The candidate's answer
then lies between two of stable's, so a clock or a write that comes between fools nobody."""
_MOST_KINDS = 200
"""Past this many, the keys of the data are likely to be data themselves."""


def is_comparable(side: str, result: Result) -> bool:
    """A fault on the way is left to the error rate. A crash of the candidate's own is compared."""
    if has_failed(result):
        return side == "candidate" and result.status == "failed"
    return result.status != "pending" and not was_passed_over(result)


@dataclass
class Pair:
    rollout: Rollout
    revisions: Revisions
    findings: Findings
    task: Task
    stable: Result
    candidate: Result
    is_sealed: bool
    names_fields: bool = True

    @property
    def is_alike(self) -> bool:
        old, new = self.stable, self.candidate
        return old.status == new.status and old.answer == new.answer

    @property
    def counts_as_compared(self) -> bool:
        """Two refusals or two empty lists show nothing of an operation's figures."""
        old, new = self.stable, self.candidate
        is_lacking = _says_nothing(old) and _says_nothing(new)
        is_one_revision = self.rollout.is_candidate(old.revision)
        return old.status == new.status and not (is_lacking or is_one_revision)

    async def is_in_doubt(self) -> bool:
        """Whether the candidate's answer may be wrong, as far as a user can wait to find out."""
        if not (suspects := await self.suspects()):
            return False
        known = await self.findings.differences(self.rollout)
        if not all((row := known.get(self._kind(name))) and row.is_unsteady for name in suspects):
            return True
        if self.stable.usage.model_calls:  # asking a model again takes too long
            sources = f"{self.task.in_words()} {words_of(self.stable)} {compact(self.stable.data)}"
            is_new = set(figures_in(words_of(self.candidate))) - set(figures_in(sources))
            return bool(is_new) and any(name.startswith(FIGURES) for name in suspects)
        if not is_comparable("stable", again := await self._ask_again("stable")):
            return False
        new, *old = map(self._parts, (self.candidate, self.stable, again))
        return any(departs(name, new[name], [each[name] for each in old]) for name in suspects)

    async def suspects(self) -> dict[str, bool]:
        """The parts that differ and may matter, each with whether it is beyond doubt already."""
        if self.is_alike and not self._unlike():
            return {}
        known = await self.findings.differences(self.rollout)
        self.names_fields = len(known) < _MOST_KINDS
        kinds = {name: self._kind(name) for name in self._unlike()}
        if unknown := set(kinds.values()) - known.keys():
            await self.findings.meet(self.rollout, unknown)
        old, new, suspects = self._parts(self.stable), self._parts(self.candidate), {}
        for name, kind in kinds.items():
            row = known.get(kind)
            # Beside a clock, a longer text or a list may hold something that matters.
            is_clock = row and row.is_noise and len(old[name]) == len(new[name]) == 1
            if not (is_clock or kind in self.rollout.accepted):
                suspects[name] = bool(row and row.is_certain)
        return suspects

    async def settle(self, suspects: dict[str, bool]) -> set[str]:
        """Put on record what they turn out to be, and return those in which the two do differ."""
        doubtful = {name for name, is_certain in suspects.items() if not is_certain}
        if not (suspects and (found := await self._confirm(set(suspects), doubtful))):
            return set()
        await self.findings.count(self.rollout, {self._kind(n): c for n, c in found.items()})
        for name in (real := {name for name, column in found.items() if column == "differed"}):
            await self._keep_example(self._kind(name))
        return real

    async def note_rewordings(self, names: set[str], user: int, *, is_staff: bool) -> None:
        """`names` are parts that do differ, and `user` is the user's number."""
        # Several members of staff may read one customer's record, and then count as one.
        record = [self.task.arguments, words_of(self.stable)] if is_staff else user
        witness = [str(user), fingerprint(self.rollout.id, record)]
        for name in sorted(names):
            if self.is_sealed or name.removeprefix(f"{FIGURES} ") not in ("answer", "proposal"):
                continue
            texts, of_figures = map(words_of, (self.stable, self.candidate)), FIGURES in name
            if found := await asyncio.to_thread(changes_between, *texts, of_figures=of_figures):
                await self.findings.rewordings.note(self.rollout, self._kind(name), witness, found)

    async def judged(self, judge: Judge) -> Tally:
        tally = await judge.weigh(self.task, self.stable, self.candidate)
        if tally["lost"]:
            await self._keep_example("instructions: judged worse")
        return tally

    async def _confirm(self, names: set[str], doubtful: set[str]) -> dict[str, str]:
        """Ask again, and give each part its column in `Difference`. Nothing, if that fails."""
        answers = {"stable": [self._parts(self.stable)], "candidate": [self._parts(self.candidate)]}
        for side in _AGAIN:
            again = await self._ask_again(side)
            if self._both_propose and again.status in ("ok", "refused"):  # its user has had it done
                break
            if not is_comparable(side, again):
                return {}
            answers[side].append(self._parts(again))
            if not any(_column(name, **answers) == "differed" for name in doubtful):
                break
        return {name: _column(name, **answers) for name in names}

    async def _ask_again(self, side: str) -> Result:
        """Under the request's key, a write that has been made since would repeat its result."""
        task = self.task.model_copy(update={"request_key": None} if self._both_propose else {})
        return (await self.revisions.copy(side, task)).result

    @property
    def _both_propose(self) -> bool:
        return self.stable.status == self.candidate.status == "needs_approval"

    def _kind(self, name: str) -> str:
        if name == "status":
            name = f"status {self.stable.status} → {self.candidate.status}"
        return f"{operation_of(self.task)}: {name}"

    def _parts(self, result: Result) -> Parts:
        return differences.parts(self.task, result, self.stable, unnamed=self._is_unnamed)

    def _unlike(self) -> set[str]:
        return differences.unlike(self.task, self.stable, self.candidate, unnamed=self._is_unnamed)

    @property
    def _is_unnamed(self) -> bool:
        return self.is_sealed or not self.names_fields

    async def _keep_example(self, kind: str) -> None:
        if self.rollout.plan.example_seconds and not self.is_sealed:
            who = self.revisions.who.user, self.revisions.who.asked_at or time.time()
            await self.findings.keep_example(
                self.rollout, kind, who, self.task, self.stable, self.candidate
            )


def _says_nothing(result: Result) -> bool:
    fields = result.data.values() if isinstance(result.data, dict) else []
    lists = [each for each in fields if isinstance(each, list)]
    return bool(shortfall(result) or (lists and not any(lists) and not figures_in(result.answer)))


def _column(name: str, stable: list[Parts], candidate: list[Parts]) -> str:
    old, new = [each[name] for each in stable], [each[name] for each in candidate]
    if all(departs(name, each, old) for each in new):
        return "differed"
    if len(old) > 1 and any(departs(name, old[n], [old[1 - n], new[0]]) for n in (0, 1)):
        return "wavered"
    return "slipped" if departs(name, new[0], old) else "noise"
