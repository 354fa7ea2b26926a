"""`Fleet`: the experts, from anyone's graph or program."""

import asyncio
import copy
import time
from collections.abc import Callable, Collection, Mapping
from contextvars import ContextVar
from typing import Any, Self

from bulkheads.contract import Card, Proposal, Result, Task
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.transport import Principal
from bulkheads.fleet.writes import final_outcome, unasked
from bulkheads.identity.shared_claims import names_to_share
from bulkheads.identity.tokens import Approval, listed
from bulkheads.settings import Settings

_POLL_SECONDS = 5

client_for: ContextVar[Callable[[str], ExpertClient]] = ContextVar(
    "client_for", default=lambda caller: ExpertClient(caller, Settings.read())
)
"""`bulkheads.testing` sets this while experts start, so that they call each other in process."""


class Fleet:
    """Calls experts as the service `caller`, which their manifests must list under `[callers]`.

    It signs with that service's own key. Make one at import time and share it, since it holds
    the breakers. Calls return a `Result` whatever happens, and do not raise.
    """

    def __init__(self, caller: str) -> None:
        self._experts = client_for.get()(caller)
        self._who = Principal(caller, None)

    def acting_for(
        self, user: str, role: str = "customer", *, claims: Mapping[str, Any] | None = None
    ) -> Self:
        """The same fleet on a user's behalf, with the scopes that both they and we have.

        Each expert is sent those of `claims` that its manifest lists, and takes our word for them.
        """
        fleet = copy.copy(self)
        fleet._who = Principal(user, role, claims=claims or {})
        return fleet

    async def call(self, expert: str, operation: str, /, **arguments: Any) -> Result:
        """Run an operation. A write proposes: show its effect to a person, then `apply`."""
        return await self.send(Task(expert=expert, operation=operation, arguments=arguments))

    async def ask(self, expert: str, instruction: str) -> Result:
        """Give an expert a task in words."""
        return await self.send(Task(expert=expert, instruction=instruction))

    async def send(self, task: Task) -> Result:
        """A write that needs no asking is applied. If it is `unknown`, `proposals` holds it."""
        result = await self._experts.send(task, self._who)
        return await unasked(result, lambda each: self._apply(task.expert, each, task, asked=False))

    async def apply(
        self,
        expert: str,
        proposal: Proposal,
        *,
        of: Task | None = None,
        approved_by: str | None = None,
        roles: Collection[str] = (),
        claims: Mapping[str, Any] | None = None,
    ) -> Result:
        """Do a write that a person approved. After `unknown`, apply it again: it happens once.

        Args:
            of: The task that proposed it, if that had attachments or a conversation.
            approved_by: Where the proposal names an approver or a role, the second person who
                has approved it. The expert takes our word for them, and for their `roles`.
            claims: That person's, of which the expert is sent those that they must share with
                the user.
        """
        held = [roles] if isinstance(roles, str) else roles
        manifest = self._experts.manifests.get(expert)
        shared = listed(claims or {}, names_to_share(proposal, manifest.claims if manifest else ()))
        return await self._apply(expert, proposal, of, by=approved_by, roles=held, claims=shared)

    async def wait(
        self,
        ticket: str,
        *,
        seconds: float | None = None,
        on_progress: Callable[[str], None] | None = None,
    ) -> Result:
        """Wait for the job of a `pending` result, and return its outcome.

        After `seconds` it is `pending` still, with its progress as the answer, or `unknown` if its
        expert does not say. By default the wait is as long as the job may take.
        """
        expert, said = ticket.partition(".")[0], ""
        if (manifest := self._experts.manifests.get(expert)) is None:
            return _no_job(expert, ticket)
        if seconds is None:
            seconds = manifest.limits.job_seconds + manifest.limits.deadline_seconds
        began = time.monotonic()
        while True:
            result = await self._experts.poll(expert, ticket, self._who)
            if result and result.status != "pending":
                return result
            if result and on_progress and result.answer not in ("", said):
                on_progress(said := result.answer)
            if (waited := time.monotonic() - began) >= seconds:
                return result or _unheard(expert, ticket)
            await asyncio.sleep(min(max(waited / 10, 0.1), _POLL_SECONDS, seconds - waited))

    async def cancel(self, ticket: str) -> Result:
        """Stop a job. It is then `rejected`, unless it had ended or had begun an outside write."""
        if (expert := ticket.partition(".")[0]) not in self._experts.manifests:
            return _no_job(expert, ticket)
        result = await self._experts.poll(expert, ticket, self._who, cancel=True)
        return result or _unheard(expert, ticket)

    async def _apply(self, expert: str, proposal: Proposal, of: Task | None, **how: Any) -> Result:
        task = Task(expert=expert, operation=proposal.operation, arguments=proposal.arguments)
        if of:
            task.attachments, task.conversation = of.attachments, of.conversation
            task.facts, task.inputs = of.facts, of.inputs
        approval = Approval(key=proposal.key, digest=proposal.digest, at=time.time(), **how)
        sent = await self._experts.send(task, self._who, approval)
        return await final_outcome(sent, lambda: self._experts.settle(task, self._who, approval))

    async def cards(self) -> list[Card]:
        """The cards of the experts within reach, with the operations that we may call."""
        return (await self._experts.cards(self._who.role))[0]

    async def aclose(self) -> None:
        await self._experts.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _no_job(expert: str, ticket: str) -> Result:
    return Result(
        expert=expert, status="refused", answer=f"{ticket!r} is no ticket of an expert's."
    )


def _unheard(expert: str, ticket: str) -> Result:
    answer = f"{expert} cannot be reached, so I cannot tell how that job is doing."
    return Result(expert=expert, status="unknown", answer=answer, ticket=ticket)
