"""A `Transport` that sends each task to its user's revision, and has the rollout learn from it."""

import asyncio
import time

from bulkheads.admin.background import Background
from bulkheads.admin.rollouts.figures import is_figure
from bulkheads.admin.rollouts.learning import Learner, ShadowSample
from bulkheads.admin.rollouts.record import Rollout, Rollouts
from bulkheads.admin.rollouts.revisions import Revisions, Try
from bulkheads.admin.rollouts.tally import has_failed
from bulkheads.contract import Result, Task
from bulkheads.contract.caps import OnText
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.transport import Principal
from bulkheads.identity.tokens import Approval


class RolloutTransport:
    def __init__(
        self, experts: ExpertClient, rollouts: Rollouts, learner: Learner, background: Background
    ) -> None:
        self._experts, self._rollouts = experts, rollouts
        self._learner, self._background = learner, background

    async def send(self, task: Task, who: Principal, approval: Approval | None = None) -> Result:
        if (rollout := await self._in_effect(task.expert)) is None:
            return await self._experts.send(task, who, approval)
        revisions = Revisions(self._experts, rollout.url, who)
        if task.operation and task.operation not in rollout.operations:  # stable has no such thing
            side = "candidate" if await self._rollouts.is_moved(rollout, who.user) else "stable"
            return (await revisions.ask(side, task, approval)).result

        sample = await self._learner.begin(rollout, revisions, task, approval)
        first = last = await self._ask(sample, approval)
        try:
            if sample.side == "candidate":
                last = await self._stables_instead(sample, first, approval) or first
        finally:  # failing on both says nothing against the candidate
            if last is first or not (has_failed(first.result) and has_failed(last.result)):
                self._background.start(self._learner.learn(sample, first))
        result = last.result.model_copy()  # the turn changes its own
        signed = {"revision": result.revision}
        result.proposals = [each.model_copy(update=signed) for each in result.proposals]
        if last is not first:
            if result.code == "not_delivered" and first.result.code != "not_delivered":
                result.code = None
            result.usage = result.usage + first.result.usage
            result.retries += first.result.retries + 1
        return result

    async def poll(
        self, expert: str, ticket: str, who: Principal, *, cancel: bool = False
    ) -> Result | None:
        """Both revisions have the job's record. If it is started anew, that is on its user's."""
        sides = [self._experts]
        if rollout := await self._in_effect(expert):
            moved = await self._rollouts.is_moved(rollout, who.user)
            sides.insert(0 if moved else 1, self._experts.at(rollout.url))
        for side in sides:
            if result := await side.poll(expert, ticket, who, cancel=cancel):
                return result
        return None

    async def note_rejection(self, user: str, task: Task, revision: str) -> None:
        """Hear that a user has rejected what that revision proposed for the task."""
        if rollout := await self._in_effect(task.expert):
            self._background.start(self._learner.learn_rejection(rollout, user, task, revision))

    async def _in_effect(self, expert: str) -> Rollout | None:
        return await self._rollouts.in_effect(expert) if expert in self._experts.manifests else None

    async def _ask(self, sample: ShadowSample, approval: Approval | None) -> Try:
        started, on_text = time.perf_counter(), sample.revisions.who.on_text
        if on_text and sample.copy and sample.side == "candidate":
            on_text = _until_a_figure(on_text)
        try:
            return await sample.revisions.ask(sample.side, sample.task, approval, on_text=on_text)
        except asyncio.CancelledError:
            waited = (time.perf_counter() - started) * 1000
            self._background.start(self._learner.learn_abandonment(sample, waited))
            raise

    async def _stables_instead(
        self, sample: ShadowSample, candidates: Try, approval: Approval | None
    ) -> Try | None:
        """Stable's result, where the candidate's has failed or may be wrong."""
        result = candidates.result
        if not has_failed(result):
            return await self._learner.overruling(sample, candidates)
        # An approved write may have used up its key, so it is sent again only if it never arrived.
        if result.code == "not_delivered" if approval else result.status != "unknown":
            # With no stream, since the candidate may have begun its answer.
            return await sample.revisions.ask("stable", sample.task, approval, on_text=None)
        return None


def _until_a_figure(on_text: OnText) -> OnText:
    """Stop a stream before its first figure. The rest comes with the result, once it is checked."""
    has_stopped = False

    def pass_on(piece: str) -> None:
        nonlocal has_stopped
        has_stopped = has_stopped or is_figure(piece)
        if not has_stopped:
            on_text(piece)

    return pass_on
