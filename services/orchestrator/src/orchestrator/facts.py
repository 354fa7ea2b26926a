"""Facts that must agree everywhere. They live in the orchestrator's store, and only it writes."""

from typing import Annotated

from pydantic import BaseModel, StringConstraints

from orchestrator.service import database

Word = Annotated[str, StringConstraints(max_length=40, pattern=r"^[\w ()-]*$")]


class OwnFacts(BaseModel):
    """What users may say of themselves. An empty value removes the fact."""

    language: Word | None = None
    preferences: Annotated[str, StringConstraints(max_length=500)] | None = None


class Facts(OwnFacts, extra="forbid"):
    tier: Word | None = None
    """Only an operator sets it."""


async def remember(user: str, facts: OwnFacts, *, since: float) -> dict[str, str]:
    """`since` is when the request arrived. Nothing is kept for a user forgotten after that."""
    async with database.memory.editing(user) as known:
        if await database.memory.forgotten_since(user, since):
            return known
        for name, value in facts.model_dump(exclude_none=True).items():
            if value:
                known[name] = value
            else:
                known.pop(name, None)
    return known
