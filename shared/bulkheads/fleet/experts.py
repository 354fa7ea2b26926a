"""One service's connections to the experts that it may call."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from bulkheads import telemetry
from bulkheads.contract import Card, Result, Task
from bulkheads.fleet import wire
from bulkheads.fleet.cards import Cards
from bulkheads.fleet.link import Delivery, Link
from bulkheads.fleet.sdk import bearer
from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import Approval, task_token
from bulkheads.manifest import Role, load_manifests
from bulkheads.settings import Settings

_SETTLE_SECONDS = 3
_GRACE_SECONDS = 0.1


@dataclass(frozen=True)
class Principal:
    """Whom a call is for. With no role, the service calls on its own account."""

    user: str
    role: Role | None
    asked_at: float | None = None
    """When their request arrived. An expert remembers nothing of one from before a `forget`."""

    @property
    def person(self) -> str | None:
        return None if self.role is None else self.user


class Experts:
    """Each method takes the expert's stable address, unless `url` names a candidate revision."""

    def __init__(self, service: str, settings: Settings) -> None:
        self.service = service
        self.manifests = load_manifests(settings)
        self._keys = Keyring(settings)
        self._links: dict[tuple[str, str, bool], Link] = {}
        self._cards = Cards(self.card)

    def link(self, expert: str, url: str | None = None, *, shadow: bool = False) -> Link:
        """Shadow copies get a link of their own, so that they open no breaker on real users."""
        manifest = self.manifests[expert]
        key = (expert, url or manifest.url, shadow)
        if key not in self._links:
            probe = partial(self.request, "GET", expert, "/health", url=url)
            self._links[key] = Link(expert, url or manifest.url, manifest.limits, probe)
        return self._links[key]

    async def cards(self, role: Role | None) -> tuple[list[Card], list[str]]:
        """The cards as far as a role opens them, and the experts whose card was never seen."""
        scopes = {name: each.grant(self.service, role) for name, each in self.manifests.items()}
        open_to_role = [name for name in scopes if scopes[name]]
        known = await self._cards.of(open_to_role)
        cards = [card.within(scopes[name]) for name, card in known.items()]
        unseen = [name for name in open_to_role if name not in known]
        return [card for card in cards if card.operations], unseen

    async def card(self, expert: str, url: str | None = None) -> Card:
        """Fetch a card now. Raises if that fails."""
        if self.link(expert, url).is_open:
            raise ConnectionError(f"The breaker of {expert} is open.")
        return Card.model_validate(await self.request("GET", expert, "/card", url=url))

    async def request(
        self,
        method: str,
        expert: str,
        path: str,
        *,
        user: str | None = None,
        scopes: Collection[str] = (),
        url: str | None = None,
        json: Any = None,
    ) -> Any:
        """One of the kit's routes for upkeep, such as `/memory`. Raises if it fails."""
        token = await self._token(expert, user or self.service, scopes)
        async with asyncio.timeout(5):
            http = self.link(expert, url).client.http.client
            response = await http.request(method, path, headers=bearer(token), json=json)
        return response.raise_for_status().json()

    async def request_all(
        self, method: str, path: str, *, user: str, scope: str
    ) -> tuple[dict[str, Any], list[str]]:
        """The same request to every expert: their replies, and the names of those that failed."""
        asked = [self.request(method, e, path, user=user, scopes=[scope]) for e in self.manifests]
        replies = await asyncio.gather(*asked, return_exceptions=True)
        found = {
            expert: reply
            for expert, reply in zip(self.manifests, replies, strict=True)
            if not isinstance(reply, BaseException)
        }
        return found, [expert for expert in self.manifests if expert not in found]

    def with_deadline(self, task: Task) -> Task:
        """The task with the time that it must end by: its own, or sooner by the manifest."""
        seconds = self.manifests[task.expert].limits.deadline_seconds
        latest = datetime.now(UTC) + timedelta(seconds=seconds)
        return task.model_copy(update={"deadline": min(latest, task.deadline or latest)})

    async def send(
        self, task: Task, who: Principal, approval: Approval | None = None, url: str | None = None
    ) -> Result:
        """One task, one result. An approved write whose outcome is in doubt is settled."""
        if task.expert not in self.manifests:
            known = ", ".join(self.manifests) or "none"
            return Result.of(
                task, "refused", f"There is no expert {task.expert!r}. There are: {known}."
            )
        with telemetry.task_span(task, "client") as span:
            task = self.with_deadline(task)
            task.traceparent = telemetry.traceparent(span)
            result = await self._deliver(task, who, approval, url)
            telemetry.note_status(span, result.status)
        return result

    async def _deliver(
        self, task: Task, who: Principal, approval: Approval | None, url: str | None
    ) -> Result:
        assert task.deadline
        # The expert stops itself at the deadline. The grace lets it say so, with what it spent.
        seconds = (task.deadline - datetime.now(UTC)).total_seconds() + _GRACE_SECONDS
        if seconds <= _GRACE_SECONDS:  # not the expert's fault, so its breaker hears nothing
            return Result.of(task, "timeout", f"There was no time left to ask {task.expert}.")
        token = await self._task_token(task, who, approval)
        repeatable = approval is None and task.operation is not None
        direct = repeatable and self.manifests[task.expert].direct_reads
        delivery = await self.link(task.expert, url, shadow=task.shadow).deliver(
            lambda client: wire.send_task(client, task, token, direct=direct),
            seconds,
            user=who.person,
            repeatable=repeatable,
        )
        if approval and (delivery.lost or delivery.result.status == "unknown"):
            settled = await self.settle(task, who, approval)
            return settled.model_copy(update={"usage": delivery.result.usage})
        return _addressed(delivery, task)

    async def settle(self, task: Task, who: Principal, approval: Approval) -> Result:
        """The final outcome of a write that was sent, or `unknown` while the expert cannot say."""
        token = await self._task_token(task, who, approval)
        delivery = await self.link(task.expert).deliver(
            lambda client: wire.send_settle(client, token),
            _SETTLE_SECONDS,
            user=who.person,
            repeatable=True,
            settling=True,
        )
        if delivery.heard:
            return _addressed(delivery, task)
        answer = f"The change was sent to {task.expert}, but I cannot tell yet whether it was made."
        return Result.of(task, "unknown", answer)

    async def aclose(self) -> None:
        self._cards.cancel()
        await wire.finish_cleanups()
        for link in self._links.values():
            await link.client.aclose()
        self._links.clear()

    async def _task_token(self, task: Task, who: Principal, approval: Approval | None) -> str:
        scopes = self.manifests[task.expert].grant(self.service, who.role)
        return await self._token(
            task.expert, who.user, scopes, approval, shadow=task.shadow, asked_at=who.asked_at
        )

    async def _token(
        self,
        expert: str,
        user: str,
        scopes: Collection[str],
        approval: Approval | None = None,
        *,
        shadow: bool = False,
        asked_at: float | None = None,
    ) -> str:
        return task_token(
            await asyncio.to_thread(self._keys.private_key, self.service),
            actor=self.service,
            audience=expert,
            user=user,
            scopes=scopes,
            approval=approval,
            shadow=shadow,
            asked_at=asked_at,
            seconds=self.manifests[expert].limits.deadline_seconds + 30,
        )


def _addressed(delivery: Delivery, task: Task) -> Result:
    # Set here, so that no expert can answer in another's name or for another task.
    return delivery.result.model_copy(update={"task_id": task.id, "expert": task.expert})
