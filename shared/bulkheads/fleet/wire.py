"""How a caller speaks to one address, whether an expert of ours or a foreign agent is there."""

import logging
from collections.abc import Callable, Collection
from functools import cached_property
from importlib.util import find_spec
from typing import Any, Protocol

from bulkheads.contract import Card, Result, Task
from bulkheads.contract.envelope import Envelope
from bulkheads.errors import BulkheadsError
from bulkheads.fleet.connection import Connection
from bulkheads.fleet.transport import Principal
from bulkheads.identity.tokens import Approval, listed, task_token
from bulkheads.manifest import Manifest
from bulkheads.settings import Settings

logger = logging.getLogger(__name__)

Connect = Callable[[str, Manifest], Connection]


class Wire(Protocol):
    """Each method tries once, and may raise. A `Link` adds deadlines, retries and the breaker.

    `key` is the caller's private key. It signs, and is never sent.
    """

    keeps_record: bool
    """The other side writes only when approved, and then once. So a typed task may be sent twice,
    and a write whose reply was lost can be settled."""
    checks_scopes: bool
    """It knows our scopes, and denies a task whose user lacks them."""
    reports_usage: bool
    """Its results say what its model spent."""
    has_routes: bool
    """It serves the routes for upkeep, such as `/card` and `/memory`."""

    async def send(
        self, key: str, task: Task, envelope: Envelope, who: Principal, approval: Approval | None
    ) -> Result:
        """Have a task worked on."""

    async def settle(self, key: str, task: Task, who: Principal, approval: Approval) -> Result:
        """Ask for the final outcome of an approved write."""

    async def poll(self, key: str, ticket: str, who: Principal, *, cancel: bool) -> Result:
        """Ask how a job is doing, or cancel it."""

    async def withdraw(self, key: str, task: Task, who: Principal) -> None:
        """Say that a proposal was declined, if the other side waits for the decision."""

    async def card(self, key: str) -> Card:
        """Return the whole card."""

    async def probe(self, key: str) -> str:
        """Return the revision. Raise unless it answers as what its manifest says it is."""

    async def request(
        self, key: str, method: str, path: str, user: str, scopes: Collection[str], json: Any
    ) -> Any:
        """Call one of the routes for upkeep."""

    async def aclose(self) -> None: ...


def open_wire(
    caller: str,
    expert: str,
    manifest: Manifest,
    settings: Settings,
    connect: Connect = Connection.open,
) -> Wire:
    """The foreign clients are slow to import, so a fleet loads only those that it needs."""
    if manifest.protocol == "bulkheads":
        return ExpertWire(caller, expert, manifest, connect)
    credential = settings.credential(manifest.token_env)
    if manifest.token_env and not credential:  # it costs only that agent's answers
        logger.warning("%s is not set, so %s is sent no credential.", manifest.token_env, expert)
    if manifest.protocol == "langgraph":
        from bulkheads.fleet.foreign.langgraph import LangGraphAgent

        return LangGraphAgent(expert, manifest, credential)
    if find_spec("a2a") is None:
        raise BulkheadsError(
            f"{expert} speaks A2A, so whoever calls it must depend on bulkheads-core[a2a]. Add "
            "that extra, and run `make setup`."
        )
    from bulkheads.fleet.foreign.a2a import A2AAgent

    return A2AAgent(expert, manifest, credential)


class ExpertWire:
    """The wire to an expert of ours. It signs a token for each request."""

    keeps_record = checks_scopes = reports_usage = has_routes = True

    def __init__(self, caller: str, expert: str, manifest: Manifest, connect: Connect) -> None:
        self._caller, self._expert, self._manifest = caller, expert, manifest
        self._connect = connect

    @cached_property
    def connection(self) -> Connection:
        return self._connect(self._manifest.url, self._manifest)

    async def send(
        self, key: str, task: Task, envelope: Envelope, who: Principal, approval: Approval | None
    ) -> Result:
        token = self._task_token(key, who, approval)
        direct = task.operation is not None and self._manifest.direct_reads
        return from_expert(
            await self.connection.send_task(
                task, token, envelope=envelope, direct=direct, on_text=who.on_text
            )
        )

    async def settle(self, key: str, task: Task, who: Principal, approval: Approval) -> Result:
        return from_expert(await self.connection.settle(self._task_token(key, who, approval)))

    async def poll(self, key: str, ticket: str, who: Principal, *, cancel: bool) -> Result:
        token = self._token(key, who.user, self._manifest.grant(self._caller, who.role))
        return from_expert(await self.connection.poll(self._expert, ticket, token, cancel=cancel))

    async def withdraw(self, key: str, task: Task, who: Principal) -> None:
        """An expert does not wait for the decision, so it needs no telling."""

    async def card(self, key: str) -> Card:
        return await self.connection.card(self._token(key, self._caller))

    async def probe(self, key: str) -> str:
        return await self.connection.revision(self._token(key, self._caller))

    async def request(
        self, key: str, method: str, path: str, user: str, scopes: Collection[str], json: Any
    ) -> Any:
        return await self.connection.request(method, path, self._token(key, user, scopes), json)

    async def aclose(self) -> None:
        if "connection" in vars(self):
            await self.connection.aclose()

    def _task_token(self, key: str, who: Principal, approval: Approval | None) -> str:
        return self._token(
            key,
            who.user,
            self._manifest.grant(self._caller, who.role),
            approval=approval,
            shadow=who.shadow,
            asked_at=who.asked_at,
            user_claims=listed(who.claims, self._manifest.claims),
        )

    def _token(self, key: str, user: str, scopes: Collection[str] = (), **claims: Any) -> str:
        claims["seconds"] = self._manifest.limits.deadline_seconds + 30
        return task_token(
            key, actor=self._caller, audience=self._expert, user=user, scopes=scopes, **claims
        )


def from_expert(result: Result) -> Result:
    """No expert can pass its reply off as the caller's own, or as a task that never arrived."""
    code = None if result.code == "not_delivered" else result.code
    return result.model_copy(update={"answered_by": "expert", "code": code})
