"""What an operation is given, and what it gives back."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable, Collection, Generator
from typing import Any

from langchain_core.messages import BaseMessage
from sqlalchemy.ext.asyncio import AsyncSession

from bulkheads.contract import Attachment
from bulkheads.storage.database import Database


@dataclasses.dataclass
class Call:
    """The first argument of every operation."""

    user: str
    """Whom the token names. It is never taken from the task."""
    scopes: frozenset[str]
    db: AsyncSession
    """This expert's database. Only an approved write's changes are kept."""
    database: Database
    """For a transaction of a read's own, such as refreshing a cache. Never for a user's change."""
    memory: dict[str, Any]
    """This expert's JSON memory of the user. Changes are kept if the task ends `ok`."""
    facts: dict[str, Any]
    """The orchestrator's facts about the user that the manifest lists."""
    inputs: dict[str, Any]
    """The results of the tasks in `after`, by id."""
    suggested_facts: dict[str, Any]
    """Put a fact here to suggest it. It is reported in the result, and not stored."""
    key: str | None = None
    """A write's idempotency key, to hand to an outside system."""
    state: Any = None
    """What the expert's `@expert.lifespan` has yielded. Every task in this process shares it."""
    history: list[BaseMessage] = dataclasses.field(default_factory=list)
    """This expert's earlier tasks and answers in this conversation, if its manifest says so."""
    attachments: list[Attachment] = dataclasses.field(default_factory=list)
    """The user's files that the task carries. The manifest lists the types."""
    claims: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Those of the user's token that the manifest lists. One that the token lacks is missing."""
    _confirm: Callable[..., Awaitable[None]] | None = None
    _attempt: Any = dataclasses.field(default=None, repr=False)

    async def confirm(
        self,
        effect: str,
        required: bool = True,
        approver: str | None = None,
        approver_role: str | None = None,
        same: Collection[str] | None = None,
    ) -> None:
        """Stop until a person approves `effect`: what will happen, in words and money.

        A write runs up to here once to propose and again to apply, and goes on only if the
        effect is the same both times. Call it once, after the rules and before the change.

        Args:
            required: With False, nobody is asked, not even an approver. The write is still
                audited, and applied once.
            approver: The id of another user who must approve it too. That may take days.
            approver_role: The same, for any holder of this role but the user who asks.
            same: The claims that the approver must share with the user, such as `["tenant"]`. For
                `approver_role`, the default is every claim in the manifest but OIDC's standard
                ones about a person, such as `email`. For `approver`, it is none.
        """
        if self._confirm is None:
            raise TypeError("Only a write may call confirm(). Declare it with @expert.write.")
        await self._confirm(effect, bool(required), approver, approver_role, same)

    def progress(self, text: str) -> Awaitable[None]:
        """Tell the user how a job is doing, in one line. Outside a job it does nothing.

        It never waits, so `await` is optional. A thread cannot be cancelled, so in a plain `def`
        this is where a job stops once it is cancelled or out of time.
        """
        if self._attempt and self._attempt.progress:
            self._attempt.progress.report(text)
        return _Done()


class _Done:
    def __await__(self) -> Generator[Any, None, None]:
        return asyncio.sleep(0).__await__()


@dataclasses.dataclass(frozen=True)
class Reply:
    """Return this from an operation to word the answer yourself."""

    answer: str
    data: Any = None
