"""One service's client for the experts that it may call."""

import asyncio
import copy
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Self
from urllib.parse import quote

from bulkheads import hop, logs, telemetry
from bulkheads.contract import Card, Result, Status, Task, Usage
from bulkheads.contract.caps import capped
from bulkheads.contract.envelope import Envelope
from bulkheads.contract.task import MARKER_PROBE, unwanted
from bulkheads.contract.unknown import Finding, UnknownWrite, unknown_outcome
from bulkheads.fleet.cards import Cards, CardStore
from bulkheads.fleet.connection import Connection
from bulkheads.fleet.link import Link
from bulkheads.fleet.transport import Principal
from bulkheads.fleet.wire import Connect, Wire, from_expert, open_wire
from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import Approval
from bulkheads.manifest import AUDIT_SCOPE, Limits, Role, load_manifests
from bulkheads.settings import Settings

_REQUEST_SECONDS = 5
_SETTLE_SECONDS = 3
_GRACE_SECONDS = 0.1
_MAY_USE_A_MODEL = (None, "ask", "run_tools")
"""The operation of a task in words, and the two of a wrapped graph or a foreign agent."""


class ExpertClient:
    """The `Transport` for every expert in the manifests, and their routes for upkeep."""

    def __init__(
        self,
        service: str,
        settings: Settings,
        connect: Connect = Connection.open,
        card_store: CardStore | None = None,
    ) -> None:
        self.service = service
        self.manifests = load_manifests(settings)
        self._keys = Keyring(settings)
        self._settings, self._connect = settings, connect
        self._url: str | None = None
        self._is_aside = False
        self._links: dict[tuple[str, str, bool, bool], Link] = {}
        self._cards = Cards(self._fetch_card, card_store)
        for name, manifest in self.manifests.items():
            if manifest.ceiling(service) is not None:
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

    def link(self, expert: str, *, shadow: bool = False, jobs: bool = False) -> Link:
        """Shadow copies and the polls of jobs each have slots and a breaker of their own."""
        manifest = self.manifests[expert]
        url = self._url or manifest.url
        if (key := (expert, url, shadow, jobs)) not in self._links:
            there = manifest.model_copy(update={"url": url}) if self._url else manifest
            wire = open_wire(self.service, expert, there, self._settings, self._connect)
            self._links[key] = Link(expert, wire, manifest.limits, partial(self.revision, expert))
        return self._links[key]

    def can_resend(self, expert: str) -> bool:
        """Whether a second copy of an approved write is harmless there."""
        return expert in self.manifests and self._wire(expert).keeps_record

    def has_routes(self, expert: str) -> bool:
        """Whether it serves the routes for upkeep, which `request` calls."""
        return expert in self.manifests and self._wire(expert).has_routes

    async def send(self, task: Task, who: Principal, approval: Approval | None = None) -> Result:
        if task.expert not in self.manifests:
            known = ", ".join(self.manifests) or "none"
            why = f"There is no expert {task.expert!r}. There are: {known}."
            return _unsent(task, "refused", why)
        manifest = self.manifests[task.expert]
        is_open = manifest.grant(self.service, who.role) or task.operation == MARKER_PROBE
        if not (is_open or self._wire(task.expert).checks_scopes):
            return _unsent(task, "denied", f"You may not use {task.expert}.")
        if refusal := unwanted(task, manifest.attachments):
            return _unsent(task, "refused", refusal)
        with logs.of_turn(who.trace_id), telemetry.task_span(task, "client", who.trace_id) as span:
            envelope = _envelope(task, who, manifest.limits, telemetry.traceparent(span))
            result = await self._deliver(task, envelope, who, approval)
            telemetry.note_status(span, result.status)
        return _addressed(result, task)

    async def settle(self, task: Task, who: Principal, approval: Approval) -> Result:
        """Ask for a write's final outcome. It is `unknown` while the expert cannot say."""
        if task.expert not in self.manifests:
            return _addressed(unknown_outcome(task.expert, keeps_record=True), task)
        link, key = self.link(task.expert), await self._key()
        delivery = await link.deliver(
            lambda wire: wire.settle(key, task, who, approval),
            _SETTLE_SECONDS,
            user=who.person,
            repeatable=True,
            settling=True,
        )
        unknown = unknown_outcome(task.expert, keeps_record=link.wire.keeps_record)
        return _addressed(delivery.result if delivery.replied else unknown, task)

    async def poll(
        self, expert: str, ticket: str, who: Principal, *, cancel: bool = False
    ) -> Result | None:
        if expert not in self.manifests:
            return None
        key = await self._key()
        delivery = await self.link(expert, jobs=True).deliver(
            lambda wire: wire.poll(key, ticket, who, cancel=cancel),
            _REQUEST_SECONDS,
            user=None,
            repeatable=True,
            settling=True,
        )
        own = {"expert": expert, "ticket": ticket}
        return delivery.result.model_copy(update=own) if delivery.replied else None

    async def withdraw(self, task: Task, who: Principal) -> None:
        """Say that a proposal was declined, to an agent that waits for the decision."""
        if task.expert in self.manifests:
            await self._wire(task.expert).withdraw(await self._key(), task, who)

    async def close_unknown(self, write: UnknownWrite, finding: Finding) -> Result:
        """Close a write by an operator's finding, unless the expert knows its outcome itself.

        It raises as `request` does. HTTP 409 means that the expert may still be at work on it.
        """
        if not self._wire(write.expert).keeps_record:
            status: Status = "ok" if finding.made else "failed"
            answer = f"An operator found that this was {'' if finding.made else 'not '}done."
            return Result(expert=write.expert, status=status, answer=answer)
        path = f"/unknown-writes/{quote(write.key, safe='')}"
        reply = await self.request(
            "POST", write.expert, path, user=write.user, scopes=[AUDIT_SCOPE], json=dict(finding)
        )
        return from_expert(Result.model_validate(reply)).model_copy(update={"expert": write.expert})

    async def cards(self, role: Role | None) -> tuple[list[Card], list[str]]:
        """Return the cards as far as a role opens them, and the experts whose card is missing."""
        scopes = {name: each.grant(self.service, role) for name, each in self.manifests.items()}
        open_to_role = [name for name in scopes if scopes[name]]
        known, cards = await self._cards.of(open_to_role), []
        for name, card in known.items():
            if not self._wire(name).checks_scopes:  # any scope there opens every operation
                own = [op.model_copy(update={"scope": min(scopes[name])}) for op in card.operations]
                card = card.model_copy(update={"operations": own})
            if (card := card.within(scopes[name])).operations:
                manifest = self.manifests[name]
                card.sealed, card.shares_with = manifest.sealed, manifest.shares_with
                cards.append(card)
        return cards, [name for name in open_to_role if name not in known]

    async def revision(self, expert: str) -> str:
        """What it runs now, or a foreign agent's protocol. Raises if it does not say."""
        async with asyncio.timeout(_REQUEST_SECONDS):
            return await self._wire(expert).probe(await self._key())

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
        wire, key = self._wire(expert), await self._key()
        async with asyncio.timeout(_REQUEST_SECONDS):
            return await wire.request(key, method, path, user or self.service, scopes, json)

    async def request_all(
        self, method: str, path: str, *, user: str, scope: str
    ) -> tuple[dict[str, Any], list[str]]:
        """Call that route at every expert. Returns the replies, and the experts that failed."""
        ours = [name for name in self.manifests if self.has_routes(name)]
        asked = [self.request(method, e, path, user=user, scopes=[scope]) for e in ours]
        replies = await asyncio.gather(*asked, return_exceptions=True)
        found = {
            expert: reply
            for expert, reply in zip(ours, replies, strict=True)
            if not isinstance(reply, BaseException)
        }
        return found, [expert for expert in ours if expert not in found]

    async def aclose(self) -> None:
        await self._cards.aclose()
        for link in list(self._links.values()):
            await link.wire.aclose()
        self._links.clear()

    async def _deliver(
        self, task: Task, envelope: Envelope, who: Principal, approval: Approval | None
    ) -> Result:
        assert envelope.deadline
        # The expert stops itself at the deadline. The grace lets it say so, with what it spent.
        seconds = (envelope.deadline - datetime.now(UTC)).total_seconds() + _GRACE_SECONDS
        if seconds <= _GRACE_SECONDS:  # not the expert's fault, so its breaker hears nothing
            return _unsent(task, "timeout", f"There was no time left to ask {task.expert}.")
        most = self.manifests[task.expert].limits.answer_chars
        who = replace(
            who, on_text=capped(who.on_text, most) if who.on_text and envelope.stream else None
        )
        link, key = self.link(task.expert, shadow=who.shadow or self._is_aside), await self._key()
        delivery = await link.deliver(
            lambda wire: wire.send(key, task, envelope, who, approval),
            seconds,
            user=who.person,
            repeatable=link.wire.keeps_record and approval is None and task.operation is not None,
        )
        result = delivery.result
        is_unreported = delivery.replied and not link.wire.reports_usage
        if is_unreported or delivery.may_have_run or delivery.follows_lost_try:
            result.usage += unreported_usage(task)
        if approval and delivery.may_have_run:
            unknown = unknown_outcome(task.expert, keeps_record=link.wire.keeps_record)
            return unknown.model_copy(update={"error": result.error, "usage": result.usage})
        return result

    async def _fetch_card(self, expert: str) -> Card:
        link = self.link(expert)
        if link.is_open and link.wire.has_routes:  # any other card is made from the manifest
            raise ConnectionError(f"The breaker of {expert} is open.")
        return await link.wire.card(await self._key())

    def _wire(self, expert: str) -> Wire:
        return self.link(expert).wire

    async def _key(self) -> str:
        return await self._keys.signing_key(self.service)


def unreported_usage(task: Task) -> Usage:
    """What a task counts for when its expert has worked on it, and has not said what it spent."""
    return Usage(estimated=task.operation in _MAY_USE_A_MODEL)


def _envelope(task: Task, who: Principal, limits: Limits, traceparent: str | None) -> Envelope:
    latest = datetime.now(UTC) + timedelta(seconds=limits.deadline_seconds)
    return Envelope(
        deadline=min(filter(None, [latest, who.deadline, task.deadline])),
        stream=who.on_text is not None and not who.shadow,
        from_user=who.from_user,
        max_model_calls=who.max_model_calls,
        trace_id=who.trace_id,
        traceparent=traceparent,
        langsmith_parent=None if who.shadow else hop.current_parent(),
    )


def _addressed(result: Result, task: Task) -> Result:
    # Set here, so that no expert can answer in another's name or for another task.
    return result.model_copy(update={"task_id": task.id, "expert": task.expert})


def _unsent(task: Task, status: Status, answer: str) -> Result:
    return Result.of(task, status, answer, code="not_delivered")
