"""The orchestrator's guarantees, tried as two of its users."""

import uuid
from urllib.parse import urlencode

from bulkheads.fleet.sdk import bearer
from bulkheads.manifest import Manifest
from bulkheads.settings import ORCHESTRATOR
from bulkheads_tools.checks.verify.server import own_thread, threads
from bulkheads_tools.checks.verify.target import Breach, Door, Probe, Target, Unchecked

_NO_REQUEST = {"threadId": str(uuid.UUID(int=0)), "runId": "probe", "messages": []}
DOORS: list[Door] = [("GET", "/conversations", None), ("POST", "/ag-ui", _NO_REQUEST)]
_OF_A_CONVERSATION = [
    *(("GET", part) for part in ("", "/messages", "/transcript")),
    ("POST", "/stop"),
    ("DELETE", ""),
]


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

    async def threads(self) -> str:
        return f"{await threads(self._target)} {await self.conversations()}"

    async def conversations(self) -> str:
        target, id, marker = self._target, str(uuid.uuid4()), uuid.uuid4().hex
        path, other = f"/conversations/{id}", bearer(target.stranger.token)
        try:
            await self._run(target.owner, id, marker)
            page = await target.ask(target.owner, "GET", f"{path}/messages")
            if marker not in str(page):
                raise Unchecked("The probe user's message was not kept, so none could leak.")
            if id in str(await target.ask(target.stranger, "GET", "/conversations")):
                raise Breach("The list of conversations held another user's.")
            for method, part in _OF_A_CONVERSATION:
                await target.refuses("another user", other, method, path + part)
            await target.refuses("another user", other, "POST", "/threads", {"thread_id": id})
            # Their run must begin a conversation of their own under that id.
            seen = await self._run(target.stranger, id, "Probe")
            now = await target.ask(target.owner, "GET", path)
            if marker in seen or now["last_event"] != page["last_event"]:
                raise Breach("POST /ag-ui let another user into a conversation.")
        finally:
            for who in (target.stranger, target.owner):
                await target.send(bearer(who.token), "DELETE", path)
        return "Nor could they find, read, join, stop or delete a conversation."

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

    async def _run(self, who: Probe, thread: str, text: str) -> str:
        """Send a message beside an empty `tasks`, so that no model and no expert is called."""
        said = [{"id": text, "role": "user", "content": text}]
        given = {"threadId": thread, "messages": said, "forwardedProps": {"tasks": []}}
        response = await self._target.send(bearer(who.token), "POST", "/ag-ui", _NO_REQUEST | given)
        if "RUN_FINISHED" not in response.text:
            raise Unchecked(f"POST /ag-ui gave {response.status_code}: {response.text[:200]}")
        return response.text

    async def _plant_facts(self) -> str:
        marker = uuid.uuid4().hex
        facts = {"language": marker, "preferences": marker}
        await self._target.ask(self._target.owner, "PATCH", f"/facts{self._owner}", facts)
        return marker
