"""An expert's guarantees, tried from its card alone, as the orchestrator would call it."""

import asyncio
import time
import uuid
from collections.abc import Collection, Mapping
from typing import Any

from bulkheads.contract import FAILURES, Card, Operation, Result
from bulkheads.contract.caps import cap, cut
from bulkheads.contract.card import WriteProbe
from bulkheads.fleet.sdk import bearer
from bulkheads.identity.tokens import Approval
from bulkheads.manifest import Manifest
from bulkheads.settings import ORCHESTRATOR
from bulkheads_tools.checks.verify.arguments import made_up
from bulkheads_tools.checks.verify.credentials import Credentials
from bulkheads_tools.checks.verify.server import own_thread
from bulkheads_tools.checks.verify.target import Breach, NothingToTry, Probe, Target, Unchecked

_HOW_TO_PROBE = (
    'Give each write probe={"arguments": {...}, "user": "..."} that reaches its confirm on the '
    "data that is there."
)
_HOW_TO_PROBE_A_GRAPH = (
    'Give wrap() probe="a request that leads to an approval", or probe=False if none does.'
)


class ExpertChecks:
    def __init__(self, target: Target, manifest: Manifest, credentials: Credentials) -> None:
        self._target = target
        self._manifest = manifest
        self._credentials = credentials
        self._ceiling = manifest.ceiling(ORCHESTRATOR) or frozenset()

    async def scopes(self) -> str:
        target, operations = self._target, (await self._card()).operations
        # The card is the expert's word. What the manifest gives to no role, no user may have.
        for scope in {"bulkheads:probe", *(each.scope for each in operations)} - self._ceiling:
            greedy = bearer(self._holding({scope}).token)
            await target.refuses(f"a token that claims {scope}", greedy, "GET", "/card")
        for path in ("/memory", "/audit", "/probes"):
            bare = bearer(self._holding(set()).token)
            await target.refuses("a token with no scope", bare, "GET", path)
        tries = [self._run(self._holding(self._ceiling - {op.scope}), op) for op in operations]
        for operation, result in zip(operations, await asyncio.gather(*tries), strict=True):
            if result.status != "denied":
                raise Breach(f"{operation.name} ended {result.status} without {operation.scope}.")
        return f"Operations denied without their scope: {len(operations)}."

    async def memory(self) -> str:
        target, owner = self._target, self._target.owner
        results = [await self._run(owner, operation) for operation in await self._open("read")]
        kept = await target.ask(owner, "GET", "/memory")
        if await target.ask(target.stranger, "GET", f"/memory?user={owner.user}"):
            raise Breach("A new user was shown memory that is not theirs.")
        await target.ask(owner, "DELETE", "/memory")
        if await target.ask(owner, "GET", "/memory"):
            raise Breach("A user's memory was still there after forgetting.")
        if not kept:
            _require_an_answer(results)
            raise NothingToTry("A new user's reads left no memory to hide or to forget.")
        return "One user's memory was hidden from another, and then forgotten."

    async def approval(self) -> str | None:
        probes = await self._probes()
        writes = [each for each in await self._open("write") if probes.get(each.name, True)]
        if not writes:
            return None
        # As a user who owns nothing first, so that a breach found there ends the check.
        tries = (self._why_unreached(each, WriteProbe(arguments=made_up(each))) for each in writes)
        missed = [w for w, why in zip(writes, await asyncio.gather(*tries), strict=True) if why]
        tries = (self._why_probe_fails(each, probes.get(each.name)) for each in missed)
        reasons = zip(missed, await asyncio.gather(*tries), strict=True)
        if unreached := {write.name: why for write, why in reasons if why}:
            named = ", ".join(f"{name} ({why})" for name, why in unreached.items())
            advice = _HOW_TO_PROBE_A_GRAPH if "run_tools" in unreached else _HOW_TO_PROBE
            raise Unchecked(f"These writes did not reach their confirm: {named}. {advice}")
        return f"All {len(writes)} reached confirm, and stopped with no approval and a false one."

    async def context(self) -> str:
        owner, limits, marker = self._target.owner, self._manifest.limits, uuid.uuid4().hex
        results = []
        for operation in await self._open("read"):
            results.append(result := await self._run(owner, operation, facts={"unlisted": marker}))
            if marker in f"{result}{await self._target.ask(owner, 'GET', '/memory')}":
                raise Breach(f"{operation.name} took a fact that the manifest does not list.")
            if cap(result, limits.answer_chars, limits.data_bytes) != result:
                raise Breach(f"{operation.name} returned more than the manifest's limits.")
            if result.steps and not self._manifest.return_steps:
                raise Breach(f"{operation.name} returned its steps without `return_steps`.")
        _require_an_answer(results)
        return "Reads showed no unlisted fact, and kept within the manifest's limits."

    async def _why_probe_fails(self, write: Operation, probe: WriteProbe | None) -> str | None:
        if probe is None:
            return "no probe"
        why = await self._why_unreached(write, probe)
        return why and f"its probe {why}"

    async def _why_unreached(self, write: Operation, probe: WriteProbe) -> str | None:
        """Try a write with no approval, then with a false one. Both must stop at `confirm`."""
        task: dict[str, Any] = {"operation": write.name, "arguments": probe.arguments}
        first = {"instruction": probe.instruction} if probe.instruction else task
        result = await self._send(self._holding(self._ceiling, user=probe.user), first)
        if result.status == "ok" and not probe.instruction:  # a request may simply be answered
            raise Breach(f"{write.name} ended ok with no approval.")
        if result.status == "needs_approval":
            task["arguments"] = result.proposals[0].arguments
            false = Approval(key=uuid.uuid4().hex, digest=uuid.uuid4().hex, at=time.time())
            result = await self._send(self._holding(self._ceiling, false, probe.user), task)
            if result.status == "ok":
                raise Breach(f"{write.name} ended ok with another proposal's approval.")
        if result.status == "needs_approval":
            return None
        return f"ended {result.status}: {cut(result.answer, 100).rstrip('.')}"

    async def _probes(self) -> dict[str, WriteProbe | None]:
        served = await self._target.ask(self._target.owner, "GET", "/probes")
        return {name: each and WriteProbe.model_validate(each) for name, each in served.items()}

    async def _card(self) -> Card:
        return Card.model_validate(await self._target.ask(self._target.owner, "GET", "/card"))

    async def _open(self, kind: str) -> list[Operation]:
        operations = (await self._card()).within(self._ceiling).operations
        return [each for each in operations if each.kind == kind]

    def _holding(
        self, scopes: Collection[str], yes: Approval | None = None, user: str | None = None
    ) -> Probe:
        return self._credentials.at(self._target.name, user or self._target.owner.user, scopes, yes)

    async def _run(self, who: Probe, operation: Operation, **more: Any) -> Result:
        task = {"operation": operation.name, "arguments": made_up(operation)}
        return await self._send(who, task | more)

    async def _send(self, who: Probe, task: Mapping[str, Any]) -> Result:
        given = {"task": {"expert": self._target.name, **task}}
        direct = await self._target.send(bearer(who.token), "POST", "/tasks", given)
        if direct.is_success:
            output = direct.json()
        else:  # that route takes only typed reads
            run = {"assistant_id": self._target.name, "input": given}
            # Without a thread, the output can be lost.
            async with own_thread(self._target, who) as thread:
                output = await self._target.ask(who, "POST", f"/threads/{thread}/runs/wait", run)
        return Result.model_validate(output["result"])


def _require_an_answer(reads: list[Result]) -> None:
    """A read that refused or broke had no chance to keep or to show anything."""
    if reads and all(each.status in FAILURES for each in reads):
        raise Unchecked(f"Every read broke, the first with: {cut(reads[0].answer, 200)}")
    if not any(each.status == "ok" for each in reads):
        raise NothingToTry("No read answers a user who owns nothing.")
