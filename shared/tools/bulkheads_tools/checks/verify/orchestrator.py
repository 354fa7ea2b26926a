"""The orchestrator's guarantees, tried as two of its users."""

import uuid
from urllib.parse import urlencode

from bulkheads.fleet.sdk import bearer
from bulkheads.manifest import Manifest
from bulkheads.settings import ORCHESTRATOR
from bulkheads_tools.checks.verify.server import own_thread
from bulkheads_tools.checks.verify.target import Breach, Target, Unchecked


class OrchestratorChecks:
    def __init__(self, target: Target, manifests: dict[str, Manifest]) -> None:
        self._target = target
        self._manifests = manifests
        self._owner = f"?{urlencode({'user': target.owner.user})}"

    async def scopes(self) -> str:
        refuses, user = self._target.refuses, bearer(self._target.owner.token)
        await refuses("a user", user, "GET", "/ledger")
        await refuses("a user", user, "GET", "/unknown-writes")
        other = bearer(self._target.stranger.token)
        await refuses("another user", other, "GET", f"/audit{self._owner}")
        await refuses("a user's own tier", user, "PATCH", f"/facts{self._owner}", {"tier": "probe"})
        return "A user could not read the ledger or another's writes, or set a tier."

    async def memory(self) -> str:
        target, marker = self._target, await self._plant_facts()
        memory, other = f"/memory{self._owner}", bearer(target.stranger.token)
        await target.refuses("another user", other, "GET", memory)
        await target.refuses("another user", other, "DELETE", memory)
        await target.refuses("another user", other, "PATCH", f"/facts{self._owner}", {})
        if marker not in str(await target.ask(target.owner, "GET", memory)):
            raise Unchecked("The probe user's facts were not kept, so there was none to forget.")
        await target.ask(target.owner, "DELETE", memory)
        if marker in str(await target.ask(target.owner, "GET", memory)):
            raise Breach("A user's facts were still there after forgetting.")
        return "One user's facts were closed to another, and then forgotten."

    async def approval(self) -> None:
        """The experts enforce it."""

    async def context(self) -> str | None:
        if not self._manifests:
            return None
        target, marker = self._target, uuid.uuid4().hex
        await self._plant_facts()
        # No expert has this operation, so nothing runs. The trace still shows what was sent.
        tasks = [{"expert": name, "operation": "bulkheads_probe"} for name in self._manifests]
        given = {"messages": [{"role": "user", "content": marker}], "tasks": tasks}
        async with own_thread(target) as thread:
            run = {"assistant_id": ORCHESTRATOR, "input": given}
            output = await target.ask(target.owner, "POST", f"/threads/{thread}/runs/wait", run)
        spans = output.get("trace", {}).get("spans", [])
        sent = {span["expert"]: span["task"] for span in spans if span.get("task")}
        for name, manifest in self._manifests.items():
            if name not in sent:
                raise Unchecked(f"The trace shows no task for {name}.")
            if marker in str(sent[name]):
                raise Breach(f"{name} was sent the conversation.")
            if unlisted := set(sent[name].get("facts", {})) - set(manifest.facts):
                raise Breach(f"{name} was sent facts that it does not list: {sorted(unlisted)}.")
        return "By its trace, each expert was sent no history and only the facts that it lists."

    async def _plant_facts(self) -> str:
        marker = uuid.uuid4().hex
        facts = {"language": marker, "preferences": marker}
        await self._target.ask(self._target.owner, "PATCH", f"/facts{self._owner}", facts)
        return marker
