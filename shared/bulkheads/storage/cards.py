"""Each expert's last card, so that tasks can be planned for one that is down at a restart."""

from contextlib import suppress

from pydantic import ValidationError
from sqlalchemy import select

from bulkheads.contract import Card
from bulkheads.storage.database import Database
from bulkheads.storage.tables import Stored

_CARD = "card"


class StoredCards:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def load(self, expert: str) -> Card | None:
        async with self._database.read() as db:
            value = await db.scalar(select(Stored.value).filter_by(prefix=_CARD, key=expert))
        with suppress(ValidationError):  # another release stored it, and the next card replaces it
            return Card.model_validate_json(value["json"]) if value else None
        return None

    async def save(self, card: Card) -> None:
        # It is kept as text, because Postgres would change the order of an operation's arguments.
        value = {"value": {"json": card.model_dump_json()}}
        row = self._database.insert(Stored).values(prefix=_CARD, key=card.name, **value)
        row = row.on_conflict_do_update(index_elements=["prefix", "key"], set_=value)
        async with self._database.write() as db:
            await db.execute(row)
