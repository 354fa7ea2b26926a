"""What an operation is given, and what it gives back."""

import dataclasses
from collections.abc import Awaitable, Callable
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
    _confirm: Callable[[str], Awaitable[None]] | None = None
    _attempt: Any = dataclasses.field(default=None, repr=False)

    async def confirm(self, effect: str) -> None:
        """Stop until a person approves `effect`: what will happen, in words and money.

        A write runs up to here once to propose and again to apply, and goes on only if the
        effect is the same both times. Call it once, after the rules and before the change.
        """
        if self._confirm is None:
            raise TypeError("Only a write may call confirm(). Declare it with @expert.write.")
        await self._confirm(effect)


@dataclasses.dataclass(frozen=True)
class Reply:
    """Return this from an operation to word the answer yourself."""

    answer: str
    data: Any = None
