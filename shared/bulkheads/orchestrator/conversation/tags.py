"""Finding the few events that matter outside a turn's view, by a hash that is stored with them."""

from bulkheads.contract import fingerprint
from bulkheads.orchestrator.conversation.events import Asked, Planned
from bulkheads.orchestrator.conversation.log import Log

_MOST_TRIES = 20


def of_request(conversation: str, id: str | float) -> str:
    """`id` is its message's. A run that its server repeats is known by the time that it arrived."""
    return fingerprint(conversation, id)


def of_plan(asked: Asked, number: int) -> str:
    return fingerprint(asked.key, asked.text, number)


def of_private_question(user: str, text: str) -> str:
    """A client that brings a history may drop its ids, so only the words can tell such a reply."""
    return fingerprint(user, text.split())


async def earlier_tries(log: Log, tag: str, *, anywhere: bool) -> list[Asked]:
    found = await log.store.tagged(tag, _MOST_TRIES) if anywhere or log.row.events else []
    return [event for event in found if isinstance(event, Asked)]


async def recorded_plan(log: Log, asked: Asked, number: int) -> Planned | None:
    """The plan that an earlier try of a request had at this point."""
    found = await log.store.tagged(of_plan(asked, number), _MOST_TRIES)
    return next((event for event in found if isinstance(event, Planned)), None)


async def is_private_question(log: Log, text: str) -> bool:
    """Whether the user was once sent these words as a question that the planner may not read."""
    return bool(await log.store.tagged(of_private_question(log.row.user_id, text), 1))
