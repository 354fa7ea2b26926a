"""Every change to a rollout, whether an operator makes it or the watch."""

import asyncio
import logging
import uuid
from collections.abc import Collection
from typing import Any

import httpx
from pydantic import BaseModel, ConfigDict, Field, field_validator

from bulkheads.admin.rollouts.compatibility import incompatibilities
from bulkheads.admin.rollouts.record import (
    NOTICE_SECONDS,
    Event,
    Evidence,
    Place,
    Rollout,
    Rollouts,
    is_wrapped,
)
from bulkheads.admin.rollouts.review import Report, Review
from bulkheads.admin.rollouts.stages import check_address, stage_name
from bulkheads.admin.trial.cases import MOST_CASES, Case
from bulkheads.admin.trial.running import Trial
from bulkheads.contract import Card
from bulkheads.errors import Refused
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.sdk import TooOld
from bulkheads.manifest import RolloutPlan
from bulkheads.version import TOO_OLD

logger = logging.getLogger(__name__)


class Candidate(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: str = Field(max_length=2000)
    plan: RolloutPlan | None = None
    """By default, the `[rollout]` of the manifest that the orchestrator started with."""
    auto: bool = False
    cases: list[Case] = Field(default=[], max_length=MOST_CASES)

    _is_address = field_validator("url")(check_address)


class Control:
    def __init__(
        self, experts: ExpertClient, rollouts: Rollouts, review: Review, trial: Trial
    ) -> None:
        self._experts, self._rollouts, self._review, self._trial = experts, rollouts, review, trial

    async def start(self, expert: str, given: Candidate, by: str) -> Rollout:
        manifest, last = self._experts.manifests[expert], await self._rollouts.latest(expert)
        url, plan = given.url, given.plan or manifest.rollout
        if not self._experts.has_routes(expert):
            raise Refused(f"{expert} is a foreign agent, which has no revisions to compare.")
        if last and last.state == "running":
            raise Refused(f"A rollout of {expert} is running. Finish or abort it first.")
        if url.rstrip("/") == manifest.url.rstrip("/"):
            raise Refused(
                f"{url} is the stable revision's address. Deploy the candidate at another."
            )
        if manifest.sealed and plan.example_seconds:
            raise Refused(f"{expert} is sealed, so no examples of its answers are kept.")
        stable, candidate = await self._card(expert), await self._card(expert, url)
        if faults := incompatibilities(stable, candidate, manifest.granted):
            raise Refused(f"The candidate is not compatible: {'; '.join(faults)}.")
        takes_no_copies = is_wrapped(each.name for each in candidate.operations)
        if takes_no_copies and (given.auto or given.cases):  # it would wait for ever
            plan = plan.model_copy(update={"stages": [s for s in plan.stages if s != "shadow"]})
        trial = await self._trial.run(stable, expert, url, given.cases, by) if given.cases else None
        rollout = Rollout(
            id=uuid.uuid4().hex,
            expert=expert,
            url=url,
            revision=candidate.revision,
            stable_revision=stable.revision,
            operations={each.name: each.kind for each in stable.operations},
            jobs=[each.name for each in stable.operations if each.job],
            plan=plan,
            stage=plan.stages[0],
            started_by=by,
            auto=given.auto,
            trial=trial,
        )
        await self._store(last, rollout)
        await asyncio.sleep(NOTICE_SECONDS)
        return rollout

    async def promote(self, expert: str, by: str, meant: Place, *, force: bool = False) -> Rollout:
        """Move one stage on. `force` overrides a wait, and accepts the differences so far."""
        rollout = _running(await self._latest(expert, meant))
        report = await self._review.report(rollout)
        if rollout.stage == 100:
            why = self._why_unfinished(report) or "Finish it."
            raise Refused(f"{expert} is at its last stage. {why}")
        evidence, verdict = report.evidence, report.evidence.verdict
        if verdict.outcome == "worse":
            await self.roll_back(rollout, evidence)
            raise Refused(f"{expert} was rolled back. {verdict.reason}")
        if verdict.outcome == "wait" and (report.absence or not force):
            raise Refused(f"{expert} must wait at {stage_name(rollout.stage)}. {verdict.reason}")
        stages = rollout.plan.stages
        action = "promoted" if verdict.outcome == "pass" else "forced"
        accepted = dict.fromkeys(evidence.unaccepted + evidence.unsettled, by) | rollout.accepted
        stage = stages[stages.index(rollout.stage) + 1]
        after = _after(rollout, evidence, action, by, stage=stage, accepted=accepted)
        return await self._store(rollout, after)

    async def accept(self, expert: str, by: str, meant: Place, kinds: Collection[str]) -> Rollout:
        """Only the kinds that the operator names, so never one that came after they looked."""
        rollout = _running(await self._latest(expert, meant))
        known = await self._review.evidence(rollout)
        if stray := sorted(set(kinds) - known.differences.keys() - set(known.noise)):
            waiting = "; ".join(known.unaccepted) or "none"
            raise Refused(f"There is no difference {stray[0]!r}. These wait: {waiting}.")
        accepted = dict.fromkeys(kinds, by) | rollout.accepted
        return await self._store(rollout, rollout.model_copy(update={"accepted": accepted}))

    async def finish(self, expert: str, by: str | None, meant: Place) -> Rollout:
        """One that has been finished already stays as it is."""
        if (rollout := await self._latest(expert, meant)).state == "finished":
            return rollout
        if _running(rollout).stage != 100:
            raise Refused(
                f"{expert} is only at {stage_name(rollout.stage)}. Promote it to 100% first."
            )
        if why := self._why_unfinished(report := await self._review.report(rollout)):
            raise Refused(why)
        await self._card(expert)
        after = _after(rollout, report.evidence, "finished", by)
        if await self._rollouts.replace(rollout, after):
            return after
        return await self.finish(expert, by, rollout.place)

    async def abort(self, expert: str, by: str, meant: Place) -> Rollout:
        """Send everyone to the stable address, from any stage. An ended rollout stays as it is."""
        while (rollout := await self._latest(expert, Place(id=meant.id))).state == "running":
            evidence = await self._review.evidence(rollout)
            after = _after(rollout, evidence, "aborted", by, reason=f"Aborted by {by}.")
            await self._rollouts.replace(rollout, after)
        return rollout

    async def roll_back(self, rollout: Rollout, evidence: Evidence) -> None:
        after = _after(rollout, evidence, "rolled_back", None, reason=evidence.verdict.reason)
        if await self._rollouts.replace(rollout, after):
            logger.warning("%s was rolled back. %s", rollout.expert, evidence.verdict.reason)

    def _why_unfinished(self, report: Report) -> str | None:
        rollout, serves = report.rollout, report.stable_serves
        if report.next_step == "deploy":
            url = self._experts.manifests[rollout.expert].url
            found = f"still serves revision {serves}" if serves else "does not answer"
            return f"{url} {found}. Deploy {rollout.revision} there, then finish."
        if report.next_step == "accept":
            waiting = "; ".join(report.evidence.unaccepted)
            return f"These differences must be accepted first, or the rollout aborted: {waiting}."
        return report.evidence.verdict.reason if report.next_step == "wait" else None

    async def _store(self, old: Rollout | None, new: Rollout) -> Rollout:
        if not await self._rollouts.replace(old, new):
            raise Refused(f"The rollout of {new.expert} changed meanwhile. See its status.")
        return new

    async def _latest(self, expert: str, meant: Place) -> Rollout:
        if (rollout := await self._rollouts.latest(expert)) is None:
            raise Refused(f"{expert} has no rollout. Start one first.")
        if meant.id not in (None, rollout.id):
            raise Refused(f"That rollout of {expert} is over, and another has begun. Look again.")
        if meant.stage not in (None, rollout.stage):
            raise Refused(f"{expert} has moved on to {stage_name(rollout.stage)}. Look again.")
        return rollout

    async def _card(self, expert: str, url: str | None = None) -> Card:
        """Fetching it shows that the revision is up, and trusts the orchestrator's key."""
        client = self._experts.at(url) if url else self._experts
        try:
            return Card.model_validate(await client.request("GET", expert, "/card"))
        except httpx.HTTPStatusError as error:
            why = f"it answers HTTP {error.response.status_code}: {error.response.text[:200]}"
        except (httpx.TransportError, httpx.InvalidURL, TimeoutError):
            why = "it does not answer"
        except TooOld:
            why = f"it {TOO_OLD}"
        except Exception:
            why = "it serves no card"
        stable = self._experts.manifests[expert].url
        which = f"candidate at {url}" if url else f"stable revision at {stable}"
        raise Refused(f"The {which} is not healthy: {why}.")


def _running(rollout: Rollout) -> Rollout:
    if rollout.state != "running":
        ended = f"The rollout of {rollout.expert} was {rollout.state.replace('_', ' ')}."
        raise Refused(f"{ended} {rollout.reason or ''}".strip())
    return rollout


def _after(
    rollout: Rollout, evidence: Evidence, action: str, by: str | None, **changes: Any
) -> Rollout:
    event = dict(evidence) | {"stage": rollout.stage, "action": action, "by": by}
    history = [*rollout.history, Event.model_validate(event)]
    state = "running" if action in ("promoted", "forced") else action
    return rollout.model_copy(update={"history": history, "state": state, **changes})
