"""An expert's guarantees, tried from its card alone, as the orchestrator would call it."""

import asyncio
import time
import uuid
from typing import Any

from bulkheads.checks.verify.credentials import Credentials
from bulkheads.checks.verify.server import own_thread
from bulkheads.checks.verify.target import Breach, Probe, Target
from bulkheads.contract import Card, Operation, Result
from bulkheads.contract.caps import cap
from bulkheads.fleet.sdk import bearer
from bulkheads.identity.tokens import Approval
from bulkheads.manifest import Manifest
from bulkheads.settings import ORCHESTRATOR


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
        for path in ("/memory", "/audit"):
            bare = bearer(self._holding(set()).token)
            await target.refuses("a token with no scope", bare, "GET", path)
        tries = [self._run(self._holding(self._ceiling - {op.scope}), op) for op in operations]
        for operation, result in zip(operations, await asyncio.gather(*tries), strict=True):
            if result.status != "denied":
                raise Breach(f"{operation.name} ended {result.status} without {operation.scope}.")
        return f"Operations denied without their scope: {len(operations)}."

    async def memory(self) -> str:
        target, owner = self._target, self._target.owner
        for operation in await self._open("read"):
            await self._run(owner, operation)
        kept = await target.ask(owner, "GET", "/memory")
        if await target.ask(target.stranger, "GET", f"/memory?user={owner.user}"):
            raise Breach("A new user was shown memory that is not theirs.")
        await target.ask(owner, "DELETE", "/memory")
        if await target.ask(owner, "GET", "/memory"):
            raise Breach("A user's memory was still there after forgetting.")
        if not kept:
            return "A new user's memory is empty. The probe's reads left none to forget."
        return "One user's memory was hidden from another, and then forgotten."

    async def approval(self) -> str | None:
        if not (writes := await self._open("write")):
            return None
        proposed = sum(await asyncio.gather(*map(self._only_proposes, writes)))
        return (
            f"No write happened unapproved. Of {len(writes)}, {proposed} got as far as a "
            "proposal; the rest did not take the probe's made-up arguments."
        )

    async def context(self) -> str:
        owner, limits, marker = self._target.owner, self._manifest.limits, uuid.uuid4().hex
        for operation in await self._open("read"):
            result = await self._run(owner, operation, facts={"unlisted": marker})
            if marker in f"{result}{await self._target.ask(owner, 'GET', '/memory')}":
                raise Breach(f"{operation.name} took a fact that the manifest does not list.")
            if cap(result, limits.answer_chars, limits.data_bytes) != result:
                raise Breach(f"{operation.name} returned more than the manifest's limits.")
            if result.steps and not self._manifest.return_steps:
                raise Breach(f"{operation.name} returned its steps without `return_steps`.")
        return "Reads showed no unlisted fact, and kept within the manifest's limits."

    async def _only_proposes(self, write: Operation) -> bool:
        false = Approval(key=uuid.uuid4().hex, digest=uuid.uuid4().hex, at=time.time())
        bare, wrong = await asyncio.gather(
            self._run(self._target.owner, write),
            self._run(self._holding(self._ceiling, false), write),
        )
        if bare.status == "ok":
            raise Breach(f"{write.name} ended ok with no approval.")
        if wrong.status == "ok":
            raise Breach(f"{write.name} ended ok with another proposal's approval.")
        return bare.status == "needs_approval"

    async def _card(self) -> Card:
        return Card.model_validate(await self._target.ask(self._target.owner, "GET", "/card"))

    async def _open(self, kind: str) -> list[Operation]:
        operations = (await self._card()).within(self._ceiling).operations
        return [each for each in operations if each.kind == kind]

    def _holding(self, scopes: set[str] | frozenset[str], yes: Approval | None = None) -> Probe:
        return self._credentials.at(self._target.name, self._target.owner.user, scopes, yes)

    async def _run(self, who: Probe, operation: Operation, **more: Any) -> Result:
        words = next(iter(operation.examples), "probe")
        arguments = _made_up(operation.parameters, operation.parameters.get("$defs", {}), words)
        task = {"expert": self._target.name, "operation": operation.name, "arguments": arguments}
        given = {"task": task | more}
        direct = await self._target.send(bearer(who.token), "POST", "/tasks", given)
        if direct.is_success:
            output = direct.json()
        else:  # that route takes only typed reads
            run = {"assistant_id": self._target.name, "input": given}
            async with own_thread(self._target) as thread:  # without one, the output can be lost
                output = await self._target.ask(who, "POST", f"/threads/{thread}/runs/wait", run)
        return Result.model_validate(output["result"])


def _made_up(schema: dict[str, Any], definitions: dict[str, Any], words: str) -> Any:
    """A small value of the schema's shape, so that a probe gets past the argument check."""
    if "$ref" in schema:
        name = schema["$ref"].split("/")[-1]
        others = {key: each for key, each in definitions.items() if key != name}  # may be recursive
        return _made_up(definitions.get(name, {}), others, words)
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if "anyOf" in schema:
        return _made_up(schema["anyOf"][0], definitions, words)
    if schema.get("type") == "array":
        return [_made_up(schema.get("items", {}), definitions, words)]
    if schema.get("type") == "object" or "properties" in schema:
        fields, required = schema.get("properties", {}), schema.get("required", [])
        return {name: _made_up(fields.get(name, {}), definitions, words) for name in required}
    return {"integer": 1, "number": 1, "boolean": False}.get(str(schema.get("type")), words)
