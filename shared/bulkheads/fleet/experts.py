"""One service's client for the experts that it may call."""

import asyncio
import copy
from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta
from functools import partial
from operator import methodcaller
from typing import Any, Self

from bulkheads import telemetry
from bulkheads.contract import Card, Result, Status, Task, Usage
from bulkheads.contract.caps import capped
from bulkheads.contract.task import MARKER_PROBE, unwanted
from bulkheads.fleet.cards import Cards
from bulkheads.fleet.connection import Connection
from bulkheads.fleet.foreign.agent import Errand
from bulkheads.fleet.foreign.joining import card_of, open_agent
from bulkheads.fleet.link import Delivery, Link
from bulkheads.fleet.transport import Principal
from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import Approval, listed, task_token
from bulkheads.manifest import Manifest, Role, load_manifests
from bulkheads.settings import Settings

_REQUEST_SECONDS = 5
_SETTLE_SECONDS = 3
_GRACE_SECONDS = 0.1
_MAY_USE_A_MODEL = (None, "ask", "run_tools")
"""The operation of a task in words, and the two of a wrapped graph or a foreign agent."""

Connect = Callable[[str, Manifest], Connection]


class ExpertClient:
    """The `Transport` for every expert in the manifests, and their routes for upkeep."""

    def __init__(
        self, service: str, settings: Settings, connect: Connect = Connection.open
    ) -> None:
        self.service = service
        self.manifests = load_manifests(settings)
        self._keys = Keyring(settings)
        self._settings, self._connect = settings, connect
        self._url: str | None = None
        self._is_aside = False
        self._links: dict[tuple[str, str, bool, bool], Link[Any]] = {}
        self._cards = Cards(self._fetch_card)
        for name, manifest in self.manifests.items():
            if manifest.is_foreign and manifest.ceiling(service) is not None:
                self.link(name)  # now, so that a missing extra stops the start

    def at(self, url: str) -> Self:
        """The same client, sending to a candidate revision in place of the manifest's address."""
        client = copy.copy(self)
        client._url = url
        return client

    def aside(self) -> Self:
        """The same client, on the slots and breaker of copies, so that its tasks hinder no user."""
        client = copy.copy(self)
        client._is_aside = True
        return client

    def link(self, expert: str, *, shadow: bool = False, jobs: bool = False) -> Link[Any]:
        """Shadow copies and the polls of jobs each have slots and a breaker of their own."""
        manifest = self.manifests[expert]
        url = self._url or manifest.url
        if (key := (expert, url, shadow, jobs)) not in self._links:
            wire = (
                open_agent(expert, manifest, self._settings)
                if manifest.is_foreign
                else self._connect(url, manifest)
            )
            self._links[key] = Link(expert, wire, manifest.limits, partial(self.revision, expert))
        return self._links[key]

    async def send(self, task: Task, who: Principal, approval: Approval | None = None) -> Result:
        if task.expert not in self.manifests:
            known = ", ".join(self.manifests) or "none"
            return _unsent(
                task, "refused", f"There is no expert {task.expert!r}. There are: {known}."
            )
        manifest = self.manifests[task.expert]
        is_open = manifest.grant(self.service, who.role) or task.operation == MARKER_PROBE
        if manifest.is_foreign and not is_open:  # it does not know our roles
            return _unsent(task, "denied", f"You may not use {task.expert}.")
        if why := unwanted(task, manifest.attachments):
            return _unsent(task, "refused", why)
        with telemetry.task_span(task, "client") as span:
            task = self.with_deadline(task)
            task.traceparent = telemetry.traceparent(span)
            result = await self._deliver(task, who, approval)
            telemetry.note_status(span, result.status)
        return result

    async def settle(self, task: Task, who: Principal, approval: Approval) -> Result:
        """Ask for a write's final outcome. It is `unknown` while the expert cannot say."""
        if task.expert not in self.manifests:
            return _unknown(task)
        if self.manifests[task.expert].is_foreign:  # it keeps no record for us
            return _unknown(task).model_copy(update={"code": "cannot_tell"})
        token = await self._task_token(task, who, approval)
        delivery = await self.link(task.expert).deliver(
            lambda connection: connection.settle(token),
            _SETTLE_SECONDS,
            user=who.person,
            repeatable=True,
            settling=True,
        )
        return _addressed(delivery, task) if delivery.replied else _unknown(task)

    async def poll(
        self, expert: str, ticket: str, who: Principal, *, cancel: bool = False
    ) -> Result | None:
        if expert not in self.manifests or self.manifests[expert].is_foreign:
            return None
        scopes = self.manifests[expert].grant(self.service, who.role)
        token = await self._token(expert, user=who.user, scopes=scopes)
        delivery = await self.link(expert, jobs=True).deliver(
            methodcaller("poll", expert, ticket, token, cancel=cancel),
            _REQUEST_SECONDS,
            user=None,
            repeatable=True,
            settling=True,
        )
        own = {"expert": expert, "ticket": ticket}
        return delivery.result.model_copy(update=own) if delivery.replied else None

    async def withdraw(self, task: Task, who: Principal) -> None:
        """Tell a foreign agent that its proposal is declined. An expert needs no telling."""
        if task.expert in self.manifests and self.manifests[task.expert].is_foreign:
            await self.link(task.expert).connection.withdraw(await self._errand(task, who))

    async def cards(self, role: Role | None) -> tuple[list[Card], list[str]]:
        """Return the cards as far as a role opens them, and the experts whose card is missing."""
        scopes = {name: each.grant(self.service, role) for name, each in self.manifests.items()}
        open_to_role = [name for name in scopes if scopes[name]]
        known = await self._cards.of(n for n in open_to_role if not self.manifests[n].is_foreign)
        cards, unseen = [], []
        for name in open_to_role:
            manifest = self.manifests[name]
            if manifest.is_foreign:
                known[name] = card_of(name, manifest, min(scopes[name]))
            if name not in known:
                unseen.append(name)
            elif (card := known[name].within(scopes[name])).operations:
                card.sealed, card.shares_with = manifest.sealed, manifest.shares_with
                cards.append(card)
        return cards, unseen

    async def revision(self, expert: str) -> str:
        """What it runs now, or a foreign agent's protocol. Raises if it does not say."""
        manifest, wire = self.manifests[expert], self.link(expert).connection
        async with asyncio.timeout(_REQUEST_SECONDS):
            if not manifest.is_foreign:
                return str(await wire.revision(await self._token(expert, user=self.service)))
            await wire.probe()
            return manifest.protocol

    async def request(
        self,
        method: str,
        expert: str,
        path: str,
        *,
        user: str | None = None,
        scopes: Collection[str] = (),
        json: Any = None,
    ) -> Any:
        """Call one of an expert's routes for upkeep, such as `/memory`. Raises if that fails."""
        token = await self._token(expert, user=user or self.service, scopes=scopes)
        async with asyncio.timeout(_REQUEST_SECONDS):
            return await self.link(expert).connection.request(method, path, token, json)

    async def request_all(
        self, method: str, path: str, *, user: str, scope: str
    ) -> tuple[dict[str, Any], list[str]]:
        """Call that route at every expert. Returns the replies, and the experts that failed."""
        ours = [name for name, manifest in self.manifests.items() if not manifest.is_foreign]
        asked = [self.request(method, e, path, user=user, scopes=[scope]) for e in ours]
        replies = await asyncio.gather(*asked, return_exceptions=True)
        found = {
            expert: reply
            for expert, reply in zip(ours, replies, strict=True)
            if not isinstance(reply, BaseException)
        }
        return found, [expert for expert in ours if expert not in found]

    def with_deadline(self, task: Task) -> Task:
        """Copy the task, with its own deadline or the manifest's, whichever comes first."""
        seconds = self.manifests[task.expert].limits.deadline_seconds
        latest = datetime.now(UTC) + timedelta(seconds=seconds)
        return task.model_copy(update={"deadline": min(latest, task.deadline or latest)})

    async def aclose(self) -> None:
        self._cards.cancel()
        for link in list(self._links.values()):
            await link.connection.aclose()
        self._links.clear()

    async def _deliver(self, task: Task, who: Principal, approval: Approval | None) -> Result:
        assert task.deadline
        # The expert stops itself at the deadline. The grace lets it say so, with what it spent.
        seconds = (task.deadline - datetime.now(UTC)).total_seconds() + _GRACE_SECONDS
        if seconds <= _GRACE_SECONDS:  # not the expert's fault, so its breaker hears nothing
            return _unsent(task, "timeout", f"There was no time left to ask {task.expert}.")
        manifest = self.manifests[task.expert]
        # Nothing tells us which of a foreign agent's tasks change something.
        repeatable = approval is None and task.operation is not None and not manifest.is_foreign
        on_text = None if task.shadow else who.on_text
        task.stream = on_text is not None
        on_text = on_text and capped(on_text, manifest.limits.answer_chars)
        if manifest.is_foreign:
            errand = await self._errand(task, who, approval=approval, on_text=on_text)
            send = methodcaller("run", errand)
        else:
            token = await self._task_token(task, who, approval)
            direct = repeatable and manifest.direct_reads
            send = methodcaller("send_task", task, token, direct=direct, on_text=on_text)
        link = self.link(task.expert, shadow=task.shadow or self._is_aside)
        delivery = await link.deliver(send, seconds, user=who.person, repeatable=repeatable)
        is_unreported = delivery.may_have_run or (delivery.replied and manifest.is_foreign)
        if is_unreported or delivery.follows_lost_try:
            delivery.result.usage += unreported_usage(task)
        if approval and delivery.may_have_run:
            lost = delivery.result
            return _unknown(task).model_copy(update={"error": lost.error, "usage": lost.usage})
        return _addressed(delivery, task)

    async def _fetch_card(self, expert: str) -> Card:
        if self.link(expert).is_open:
            raise ConnectionError(f"The breaker of {expert} is open.")
        connection: Connection = self.link(expert).connection
        return await connection.card(await self._token(expert, user=self.service))

    async def _errand(self, task: Task, who: Principal, **more: Any) -> Errand:
        key = await asyncio.to_thread(self._keys.private_key, self.service)
        return Errand(task, who.user, key, **more)

    async def _task_token(self, task: Task, who: Principal, approval: Approval | None) -> str:
        return await self._token(
            task.expert,
            user=who.user,
            scopes=self.manifests[task.expert].grant(self.service, who.role),
            approval=approval,
            shadow=task.shadow,
            asked_at=who.asked_at,
            user_claims=listed(who.claims, self.manifests[task.expert].claims),
        )

    async def _token(self, expert: str, scopes: Collection[str] = (), **claims: Any) -> str:
        key = await asyncio.to_thread(self._keys.private_key, self.service)
        seconds = self.manifests[expert].limits.deadline_seconds + 30
        return task_token(
            key, actor=self.service, audience=expert, scopes=scopes, seconds=seconds, **claims
        )


def unreported_usage(task: Task) -> Usage:
    """What a task counts for when its expert has worked on it, and has not said what it spent."""
    return Usage(estimated=task.operation in _MAY_USE_A_MODEL)


def _addressed(delivery: Delivery, task: Task) -> Result:
    # Set here, so that no expert can answer in another's name or for another task.
    return delivery.result.model_copy(update={"task_id": task.id, "expert": task.expert})


def _unsent(task: Task, status: Status, answer: str) -> Result:
    return Result.of(task, status, answer, code="not_delivered")


def _unknown(task: Task) -> Result:
    answer = f"The change was sent to {task.expert}, but I cannot tell yet whether it was made."
    return Result.of(task, "unknown", answer)
