"""Paused threads, in the expert's own database, where any replica or revision finds them.

A graph runs on checkpoints in memory. Only if it stops at an interrupt are they stored, as one row.
"""

import os
import time
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from sqlalchemy import delete

from bulkheads.errors import BulkheadsError
from bulkheads.identity.tokens import Caller
from bulkheads.storage.database import Database
from bulkheads.storage.tables import PausedThread


class _AnyValue(JsonPlusSerializer):
    """It holds on to a value that it cannot serialize, since most runs are never stored."""

    def __init__(self) -> None:
        super().__init__()
        self._held: dict[int, Any] = {}

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        try:
            return super().dumps_typed(obj)
        except TypeError:
            self._held[id(obj)] = obj
            return "held", str(id(obj)).encode()

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return self._held[int(data[1])] if data[0] == "held" else super().loads_typed(data)


def new_saver() -> InMemorySaver:
    return InMemorySaver(serde=_AnyValue())


async def keep(
    database: Database,
    caller: Caller,
    thread: str,
    asked: dict[str, Any],
    saver: InMemorySaver,
    seconds: float,
) -> None:
    """Store a paused thread, unless a repeat of the same request has stored it already."""
    row = database.insert(PausedThread).values(
        id=thread,
        user_id=caller.user,
        owner=caller.owner,
        expires_at=time.time() + seconds,
        asked=asked,
        checkpoints=_pack(saver),
    )
    async with database.write() as db:
        await db.execute(delete(PausedThread).where(PausedThread.expires_at <= time.time()))
        await db.execute(row.on_conflict_do_nothing())
    if await database.memory.forgotten_since(caller.user, caller.received_at):
        async with database.write() as db:
            await db.execute(delete(PausedThread).where(PausedThread.id == thread))


async def find(database: Database, caller: Caller, thread: str) -> PausedThread | None:
    """The caller's own thread. Its id proves nothing: a user can rewrite the state it is in."""
    async with database.read() as db:
        row = await db.get(PausedThread, thread) if thread.isalnum() else None
    return row if row and row.owner == caller.owner and row.expires_at > time.time() else None


async def take(database: Database, thread: str) -> InMemorySaver | None:
    """A thread's checkpoints, for the first who asks. A row without them marks it as resumed."""
    async with database.write(lock=f"thread {thread}") as db:
        row = await db.get(PausedThread, thread)
        if row is None or row.checkpoints is None:
            return None
        saver, row.checkpoints = _unpack(row.checkpoints), None
    return saver


async def forget(database: Database, user: str) -> None:
    async with database.write() as db:
        await db.execute(delete(PausedThread).where(PausedThread.user_id == user))


def _for_storage() -> JsonPlusSerializer:
    """It pickles what msgpack cannot hold, unless LangGraph is set to distrust its checkpoints.

    Without that setting, LangGraph's msgpack also calls any class that a checkpoint names.
    """
    is_strict = os.environ.get("LANGGRAPH_STRICT_MSGPACK", "").lower() in ("1", "true", "yes")
    return JsonPlusSerializer(pickle_fallback=not is_strict)


def _pack(saver: InMemorySaver) -> bytes:
    saved = [
        [each.config, each.parent_config, each.checkpoint, each.metadata, each.pending_writes]
        for each in saver.list(None)
    ]
    try:
        kind, body = _for_storage().dumps_typed(saved)
    except Exception as error:  # a value's own code may raise anything
        raise BulkheadsError(
            f"The graph cannot pause, because its state cannot be stored: {error}. Keep that value "
            "in the context, or in an `UntrackedValue` channel."
        ) from error
    return kind.encode() + b":" + body


def _unpack(packed: bytes) -> InMemorySaver:
    saver = new_saver()
    kind, _, body = packed.partition(b":")
    for config, parent, checkpoint, metadata, writes in _for_storage().loads_typed(
        (kind.decode(), body)
    ):
        first: Any = {"configurable": config["configurable"] | {"checkpoint_id": None}}
        saver.put(parent or first, checkpoint, metadata, checkpoint["channel_versions"])
        for task in dict.fromkeys(write[0] for write in writes):
            saver.put_writes(config, [(w[1], w[2]) for w in writes if w[0] == task], task)
    return saver
