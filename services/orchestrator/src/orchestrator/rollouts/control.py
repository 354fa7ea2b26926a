"""Every change to a rollout. Operators make them all, except a rollback."""

import asyncio
import logging
import uuid
from typing import Any

import httpx

from bulkheads.admin.rollouts.compatibility import incompatibilities
from bulkheads.admin.rollouts.stages import stage_name
from bulkheads.contract import Card
from bulkheads.errors import Refused
from bulkheads.manifest import RolloutPlan
from bulkheads.settings import ORCHESTRATOR
from orchestrator.rollouts import record, samples
from orchestrator.rollouts.record import Event, Evidence, Rollout
from orchestrator.service import experts

logger = logging.getLogger(__name__)


async def start(expert: str, url: str, plan: RolloutPlan | None, by: str) -> Rollout:
    manifest, last = experts.manifests[expert], await record.latest(expert)
    if last and last.state == "running":
        raise Refused(f"A rollout of {expert} is running. Finish or abort it first.")
    if url.rstrip("/") == manifest.url.rstrip("/"):
        raise Refused(f"{url} is the stable revision's address. Deploy the candidate at another.")
    stable, candidate = await _card(expert), await _card(expert, url)
    granted = set(manifest.ceiling(ORCHESTRATOR) or ()).union(*manifest.callers.values())
    if faults := incompatibilities(stable, candidate, granted):
        raise Refused(f"The candidate is not compatible: {'; '.join(faults)}.")
    plan = plan or manifest.rollout
    rollout = Rollout(
        id=uuid.uuid4().hex,
        expert=expert,
        url=url,
        revision=candidate.revision,
        stable_revision=stable.revision,
        operations={each.name: each.kind for each in stable.operations},
        plan=plan,
        stage=plan.stages[0],
        started_by=by,
    )
    await _store(last, rollout)
    await asyncio.sleep(record.NOTICE_SECONDS)
    return rollout


async def promote(expert: str, by: str, *, force: bool) -> Rollout:
    """One stage on. `force` overrides a wait, and is recorded as that: never as a pass."""
    rollout = await _running(expert)
    if rollout.stage == 100:
        raise Refused(
            f"{expert} is at its last stage. Deploy revision {rollout.revision} at "
            f"{experts.manifests[expert].url}, then finish."
        )
    if (found := (await _card(expert, rollout.url)).revision) != rollout.revision:
        raise Refused(f"The candidate is now {found}, not {rollout.revision}. Abort and restart.")
    evidence = await samples.read(rollout)
    verdict = evidence.verdict
    if verdict.outcome == "worse":
        await roll_back(rollout, evidence)
        raise Refused(f"{expert} was rolled back. {verdict.reason}")
    if verdict.outcome == "wait" and not force:
        raise Refused(f"{expert} must wait at {stage_name(rollout.stage)}. {verdict.reason}")
    stages = rollout.plan.stages
    action = "promoted" if verdict.outcome == "pass" else "forced"
    after = _after(rollout, evidence, action, by, stage=stages[stages.index(rollout.stage) + 1])
    return await _store(rollout, after)


async def finish(expert: str, by: str) -> Rollout:
    rollout, url = await _running(expert), experts.manifests[expert].url
    if rollout.stage != 100:
        raise Refused(f"{expert} is only at {stage_name(rollout.stage)}. Promote it to 100% first.")
    if (found := (await _card(expert)).revision) != rollout.revision:
        raise Refused(
            f"{url} still serves revision {found}. Deploy {rollout.revision} there, then finish."
        )
    evidence = await samples.read(rollout)
    return await _store(rollout, _after(rollout, evidence, "finished", by, state="finished"))


async def abort(expert: str, by: str) -> Rollout:
    """Everyone back to stable. A rollout that has ended stays as it ended, with its reason."""
    while (rollout := await _latest(expert)).state == "running":
        ending = {"state": "aborted", "reason": f"Aborted by {by}."}
        evidence = await samples.read(rollout)
        await record.replace(rollout, _after(rollout, evidence, "aborted", by, **ending))
    return rollout


async def roll_back(rollout: Rollout, evidence: Evidence) -> None:
    ending = {"state": "rolled_back", "reason": evidence.verdict.reason}
    if await record.replace(rollout, _after(rollout, evidence, "rolled_back", None, **ending)):
        logger.warning("%s was rolled back. %s", rollout.expert, evidence.verdict.reason)


def _after(
    rollout: Rollout, evidence: Evidence, action: str, by: str | None, **changes: Any
) -> Rollout:
    event = dict(evidence) | {"stage": rollout.stage, "action": action, "by": by}
    history = [*rollout.history, Event.model_validate(event)]
    return rollout.model_copy(update={"history": history, **changes})


async def _store(old: Rollout | None, new: Rollout) -> Rollout:
    if not await record.replace(old, new):
        raise Refused(f"The rollout of {new.expert} changed meanwhile. See its status.")
    return new


async def _latest(expert: str) -> Rollout:
    if rollout := await record.latest(expert):
        return rollout
    raise Refused(f"{expert} has no rollout. Start one first.")


async def _running(expert: str) -> Rollout:
    rollout = await _latest(expert)
    if rollout.state != "running":
        ended = rollout.state.replace("_", " ")
        raise Refused(f"The rollout of {expert} was {ended}. {rollout.reason or ''}".strip())
    return rollout


async def _card(expert: str, url: str | None = None) -> Card:
    """Fetching it shows that the revision is up, and that it trusts the orchestrator's key."""
    try:
        return Card.model_validate(await experts.request("GET", expert, "/card", url=url))
    except httpx.HTTPStatusError as error:
        why = f"it answers HTTP {error.response.status_code}: {error.response.text[:200]}"
    except (httpx.TransportError, httpx.InvalidURL, TimeoutError):
        why = "it does not answer"
    except Exception:
        why = "it serves no card"
    which = f"candidate at {url}" if url else f"stable revision at {experts.manifests[expert].url}"
    raise Refused(f"The {which} is not healthy: {why}.")
