"""The rows of writes and jobs. Each change is one conditional update, and the first wins."""

import time
from collections.abc import Callable, Collection, Mapping
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Executable,
    Integer,
    Select,
    Update,
    and_,
    bindparam,
    case,
    exists,
    func,
    inspect,
    or_,
    select,
    update,
)
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import InstrumentedAttribute, undefer

from bulkheads.contract import Proposal, Result, Task, fingerprint
from bulkheads.contract.task import forgotten, origin_of
from bulkheads.identity.shared_claims import are_shared
from bulkheads.identity.tokens import Caller
from bulkheads.manifest import Manifest
from bulkheads.orchestrator.conversation import files
from bulkheads.orchestrator.conversation.store import ConversationRow
from bulkheads.orchestrator.tables import Base
from bulkheads.orchestrator.writes import states, wording
from bulkheads.orchestrator.writes.states import TRANSITIONS, UNDECIDED, Change, State
from bulkheads.orchestrator.writes.table import Work
from bulkheads.storage.database import Database

Clock = InstrumentedAttribute[float | None]
"""A column that holds when something is next due for a row."""
Lane = tuple[str, str]
"""An expert and a state."""

_HAS_TICKET = Work.opened_at.is_not(None)
_IS_OPEN = and_(_HAS_TICKET, Work.state != State.CLOSED)
_LANDED = and_(Work.state == State.CLOSED, Work.result["status"].as_string() == "ok")
_MAY_LAND = or_(_LANDED, Work.state.not_in([State.PROPOSED, State.CLOSED]))

# What every turn or write runs is built once. Building a statement takes longer than running it.
_OWN = select(Work).filter_by(user_id=bindparam("user"))
_BY_ID = _OWN.where(Work.id.in_(bindparam("ids", expanding=True)))
_IN_DOUBT = _OWN.filter_by(state=State.UNKNOWN)
_OF_REQUEST = _OWN.filter_by(request_key=bindparam("request"), expert=bindparam("expert"))
_COUNTS = or_(Work.state != State.CLOSED, _LANDED)
_OF_REQUEST = _OF_REQUEST.where(_COUNTS).order_by(_MAY_LAND.desc(), Work.raised_at)
_OF_TASK = _OWN.filter_by(task_key=bindparam("task")).where(_COUNTS)
_IS_AT_WORK = or_(Work.state == State.APPROVED, Work.state == State.UNKNOWN, _IS_OPEN)
_ANY_OPEN = _OWN.with_only_columns(Work.id).where(or_(Work.notice == "due", _IS_AT_WORK)).limit(1)
_PAYLOAD = select(Work.payload).filter_by(id=bindparam("id"))
_COLUMNS = {each.key: each.columns[0] for each in inspect(Work).column_attrs}
_RETURNED = [column for name, column in _COLUMNS.items() if name != "payload"]
_AS_READ = (
    update(Base.metadata.tables["writes"])
    .returning(*_RETURNED)
    .where(
        _COLUMNS["id"] == bindparam("read_id"),
        _COLUMNS["state"] == bindparam("read_state"),
        _COLUMNS["raised_at"].is_not_distinct_from(bindparam("read_raised_at")),
        _COLUMNS["sends"]
        == func.coalesce(bindparam("read_sends", type_=Integer), _COLUMNS["sends"]),
    )
)
_ROWS = select(Work).execution_options(populate_existing=True)
_MOVE = _ROWS.from_statement(_AS_READ)


class Writes:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.on_due: Callable[[float], None] = lambda _: None
        """It is told when a job that this process has moved is next due."""
        new = database.insert(Work.__table__).on_conflict_do_nothing().returning(*_RETURNED)
        self._add_unless_there = _ROWS.from_statement(new)

    # A row's life

    async def propose(self, user: str, thread: str, task: Task, proposal: Proposal) -> Work:
        """All tries of one request share a row, whatever their thread.

        One that is on its way, or done, is left alone, and so is one that an approver has had.
        """
        own = {"thread_id": thread, "request_key": task.request_key, "task_key": origin_of(task)}
        async with self._database.write(lock=f"proposals {user}") as db:
            # Two revisions of an expert may derive different keys from one task.
            same = {"user": user, "task": own["task_key"]}
            if task.operation and (first := await db.scalar(_OF_TASK, same)):
                proposal = proposal.model_copy(update={"key": first.proposal["key"]})
            id = fingerprint(user, task.expert, proposal.key)
            new = {"id": id, "user_id": user, "expert": task.expert} | states.proposed(proposal)
            added: Work | None = await db.scalar(self._add_unless_there, _by_column(own | new))
            if added:
                return added
            row = await db.get_one(Work, id)
            if row.state == State.PROPOSED:
                if row.proposal["effect"] == proposal.effect:  # it keeps its first spelling
                    proposal = Proposal.model_validate(row.proposal)
                change = states.proposed(proposal)
            elif row.state == State.CLOSED and not (row.is_meant_to_wait or _is_done(row)):
                change = states.proposed(proposal) | {"opened_at": None, "has_changed": None}
            else:
                return row
            if (moved := await db.scalar(*_moving(row, own | change))) is None:
                await db.refresh(row)
            return moved or row

    async def follow_job(
        self, user: str, thread: str, task: Task, started: Result, change: Change
    ) -> Work:
        """Record a job that its expert has taken on, unless a repeat of its request has done so."""
        ticket, own = str(started.ticket), {"user_id": user, "expert": task.expert}
        what = {"operation": task.operation or "", "effect": wording.of_task(task)}
        row = Work(
            id=fingerprint(user, task.expert, ticket),
            thread_id=thread,
            request_key=task.request_key,
            task_key=ticket,
            proposal=Proposal(**what, arguments={}, digest="", key=ticket).model_dump(),
            **own | change | {"opened_at": time.time()},
        )
        async with self._database.write(lock=f"proposals {user}") as db:
            if earlier := await db.scalar(select(Work).filter_by(job=ticket, **own)):
                return earlier
            db.add(row)
            await db.flush()
            await db.refresh(row)
        self.on_due(change["due_at"])
        return row

    async def move(self, row: Work, change: Change, *, whatever_sends: bool = False) -> Work | None:
        """Change a row, unless it has moved on since it was read."""
        moving = _moving(row, change, whatever_sends=whatever_sends)
        moved: Work | None = (await self._database.execute(*moving)).scalar()
        if moved and moved.state == State.RUNNING and moved.due_at:
            self.on_due(moved.due_at)
        return moved

    async def move_to_approver(self, row: Work, change: Change, most: int) -> Work | None:
        """As `move`, unless its user has that many requests waiting already."""
        others = and_(Work.id != row.id, _HAS_TICKET, Work.state.in_(UNDECIDED))
        return await self._move_unless(row, change, others, most)

    async def move_once(self, row: Work, change: Change) -> Work | None:
        """As `move`, unless its request has already made this operation with nobody asked."""
        alike = and_(
            Work.request_key == row.request_key,
            Work.expert == row.expert,
            Work.proposal["operation"].as_string() == row.proposal["operation"],
            Work.decision["asked"].as_boolean().is_(False),
        )
        return await self._move_unless(row, change, and_(alike, _MAY_LAND), 1)

    async def reset(self, row: Work, clock: Clock, to: float | None) -> Work | None:
        """Set a row's clock, unless another replica or a change of state has set it."""
        unset = update(Work).where(Work.id == row.id, clock == getattr(row, clock.key))
        async with self._database.write() as db:
            return await db.scalar(unset.values({clock.key: to}).returning(Work))

    async def expire(self, outcome: Callable[[Work], Result], limit: int) -> int:
        """Close some of the requests that nobody decided in time, and return how many."""
        now = time.time()
        is_undecided = or_(*(Work.state == each for each in UNDECIDED))
        is_late = and_(is_undecided, _HAS_TICKET, Work.expires_at <= now)
        if rows := await self._all(select(Work).where(Work.due_at <= now, is_late).limit(limit)):
            own = {"result": bindparam("outcome"), "announce_at": Work.expires_at}
            closing = update(Work).where(Work.id == bindparam("ticket"), is_late)
            closing = closing.values(states.closed(outcome(rows[0])) | own)
            each = [{"ticket": r.id, "outcome": outcome(r).model_dump(mode="json")} for r in rows]
            async with self._database.write(lock="expiry") as db:
                await (await db.connection()).execute(closing, each)
        return len(rows)

    # Finding rows

    async def find(self, user: str, ids: Collection[str]) -> dict[str, Work]:
        rows = await self._all(_BY_ID, user=user, ids=list(ids)) if ids else []
        return {row.id: row for row in rows}

    async def ticket(self, ticket: str) -> Work | None:
        """Anyone's. The caller must check whose it is."""
        if not ticket.isalnum():
            return None
        return next(iter(await self._all(select(Work).where(Work.id == ticket, _HAS_TICKET))), None)

    async def payload(self, row: Work) -> Task | None:
        stored = (await self._database.execute(_PAYLOAD, {"id": row.id})).scalar()
        return Task.model_validate(stored) if stored else None

    async def of(self, user: str, thread: str | None, limit: int, offset: int) -> list[Work]:
        """A user's tickets: the open ones, and then those that ended lately. Each newest first."""
        recent = Work.changed_at > time.time() - states.SETTLE_FOR_SECONDS
        own = select(Work).where(Work.user_id == user, _HAS_TICKET, or_(_IS_OPEN, recent))
        own = own.where(Work.thread_id == thread) if thread else own
        own = own.order_by(_IS_OPEN.desc(), Work.opened_at.desc(), Work.id)
        return await self._all(own.limit(limit).offset(offset))

    async def has_open(self, user: str) -> bool:
        """Whether any of a user's work is news, under way or unsettled. Mostly none is."""
        return bool(await self._all(_ANY_OPEN, user=user))

    async def under_way(self, user: str, limit: int) -> list[Work]:
        """A user's newest open tickets, but for the writes in doubt."""
        own = select(Work).where(Work.user_id == user, _IS_OPEN, Work.state != State.UNKNOWN)
        return await self._all(own.order_by(Work.opened_at.desc()).limit(limit))

    async def in_doubt(self, user: str) -> list[Work]:
        return await self._all(_IN_DOUBT, user=user)

    async def unsettled(self, user: str, thread: str) -> list[Work]:
        """What a run of this conversation died in sending, and the recent writes in doubt."""
        left = and_(Work.thread_id == thread, Work.state == State.APPROVED, ~_HAS_TICKET)
        recent = Work.approved_at > time.time() - states.SETTLE_FOR_SECONDS
        in_doubt = and_(Work.state == State.UNKNOWN, recent)
        return await self._all(_OWN.where(or_(left, in_doubt)), user=user)

    async def of_earlier_try(self, user: str, task: Task) -> list[Work]:
        """All that this very task has proposed before, if any of that may have been made."""
        own = select(Work, _MAY_LAND).filter_by(user_id=user, task_key=origin_of(task))
        async with self._database.read() as db:
            found = (await db.execute(own.order_by(_MAY_LAND.desc(), Work.raised_at))).all()
        return [row for row, _ in found] if found and found[0][1] else []

    async def of_request(self, user: str, task: Task) -> list[Work]:
        """What its request's tries may have made at its expert, and then what they propose."""
        return await self._all(_OF_REQUEST, user=user, request=task.request_key, expert=task.expert)

    async def waiting_for(self, caller: Caller, limit: int, offset: int) -> list[Work]:
        """Other users' requests that this one may decide, oldest first."""
        named = or_(Work.approver == caller.user, Work.approver_role.in_(caller.roles))
        waiting = and_(Work.state == State.WAITING, Work.expires_at > time.time(), named)
        async with self._database.read() as db:
            groups = await db.scalars(select(Work.same).where(waiting).distinct())
            own = [each for each in groups if each and are_shared(each, caller.claims)]
            theirs = select(Work).where(waiting, Work.same.in_(own), Work.user_id != caller.user)
            page = theirs.order_by(Work.opened_at, Work.id).limit(limit).offset(offset)
            return list(await db.scalars(page))

    async def due(self, clock: Clock, but_for: Collection[Lane], limit: int) -> list[Work]:
        """The rows that are due, but for those in some lanes."""
        due = select(Work).where(clock <= time.time())
        due = due.where(*(or_(Work.expert != name, Work.state != state) for name, state in but_for))
        if clock is Work.announce_at:  # no fresh event waits behind a backlog
            return await self._all(due.order_by(clock.desc()).limit(limit))
        return await self._all(due.where(Work.state.not_in(UNDECIDED)).order_by(clock).limit(limit))

    # News

    async def with_news(self, user: str, thread: str, limit: int) -> list[Work]:
        """News goes to the conversation that its work came from, as long as that exists.

        What outlived its turn only by a fault cannot wait for its user to come back there, so it
        goes to their next turn.
        """
        has_home = exists().where(
            ConversationRow.user_id == user, ConversationRow.thread_id == Work.thread_id
        )
        is_urgent = and_(_HAS_TICKET, ~Work.is_meant_to_wait, Work.state != State.PROPOSED)
        own = select(Work).where(Work.user_id == user, Work.notice == "due")
        own = own.where(or_(Work.thread_id == thread, is_urgent, ~has_home))
        return await self._all(own.order_by(Work.changed_at).limit(limit))

    def taking_news(self, row: Work) -> Update:
        """Commit this with the event that records the row's state. It finds the row only once."""
        as_read = Work.id == row.id, Work.state == row.state, Work.raised_at == row.raised_at
        taking = update(Work).where(*as_read, Work.notice == "due").values(notice=None)
        return taking.execution_options(synchronize_session=False)

    def telling_again(self, user: str, known_at: Mapping[str, float]) -> Update:
        """This makes news of those rows that still matter, unless a branch knows how they stand.

        `known_at` says when it last recorded each one's outcome. One at work has news to come.
        """
        at_work = Work.state.in_([State.APPROVED, State.RUNNING, State.CANCELLING])
        own = update(Work).where(Work.user_id == user, Work.id.in_(known_at), ~at_work)
        known = case(known_at, value=Work.id) if known_at else 0
        notice = case((func.coalesce(Work.changed_at, 1) > known, "due"))
        telling = own.where(or_(_LANDED, _HAS_TICKET)).values(notice=notice)
        return telling.execution_options(synchronize_session=False)

    # Upkeep

    async def fill_in_same(self, manifests: Mapping[str, Manifest]) -> None:
        """For the requests that format version 2 stored. No migration knows the manifests."""
        bare = select(Work).where(Work.state.in_(UNDECIDED), _HAS_TICKET, Work.same.is_(None))
        async with self._database.write(lock="same") as db:
            for row in await db.scalars(bare):
                proposal = Proposal.model_validate(row.proposal)
                row.same = states.same_of(proposal, manifests.get(row.expert), row.asker)

    async def note_role(self, caller: Caller) -> None:
        """Give a user's unsent requests the role of this token, unless they know a newer one."""
        unsent = Work.user_id == caller.user, Work.state.in_([State.WAITING, State.APPROVED])
        known = func.coalesce(Work.asker["signed_in_at"].as_float(), Work.opened_at)
        outdated = select(Work).where(*unsent, known <= caller.signed_in_at)
        latest = {"latest_role": list(caller.roles), "signed_in_at": caller.signed_in_at}
        if any(row.asker != (row.asker or {}) | latest for row in await self._all(outdated)):
            async with self._database.write() as db:
                for row in await db.scalars(outdated.order_by(Work.id).with_for_update()):
                    row.asker = (row.asker or {}) | latest

    async def forget(self, user: str) -> None:
        """Erase a user's ended jobs. A write's row stops a repeat, so it loses only its answer."""
        ended = select(Work).where(Work.user_id == user, Work.state == State.CLOSED)
        async with self._database.write() as db:
            for row in await db.scalars(ended.order_by(Work.id).with_for_update()):
                if not row.is_write:
                    await db.delete(row)
                elif row.result:
                    row.result = forgotten(row.result)

    async def outlive(self, db: AsyncSession, user: str, thread: str) -> None:
        """Before a conversation is erased, its proposals go, and its open work takes its files."""
        own = select(Work).filter_by(user_id=user, thread_id=thread).options(undefer(Work.payload))
        for row in await db.scalars(own.where(Work.state != State.CLOSED).with_for_update()):
            task = Task.model_validate(row.payload) if row.payload else None
            if row.state == State.PROPOSED and not row.opened_at:
                await db.delete(row)
            elif row.state == State.PROPOSED:
                row.notice = "due"  # its card is gone, so another conversation asks for it
            if task and task.attach and not task.attachments:
                task.attachments = await files.named(db, user, thread, task.attach)
                row.payload = task.model_dump(mode="json")

    async def _move_unless(
        self, row: Work, change: Change, counted: ColumnElement[bool], most: int
    ) -> Work | None:
        count = select(func.count()).where(Work.user_id == row.user_id, counted)
        async with self._database.write(lock=f"proposals {row.user_id}") as db:
            has_room = (await db.scalar(count) or 0) < most
            return await db.scalar(*_moving(row, change)) if has_room else None

    async def _all(self, query: Select[Any], **values: Any) -> list[Work]:
        return list((await self._database.execute(query, values)).scalars())


def _moving(
    row: Work, change: Change, *, whatever_sends: bool = False
) -> tuple[Executable, Change]:
    """The statement that changes a row if it is still as it was read, and its values."""
    if "state" in change and change["state"] not in TRANSITIONS[row.state]:
        raise ValueError(f"No write goes from {row.state} to {change['state']}.")
    values = _by_column(change)
    computed = {
        name: values.pop(name) for name, v in [*values.items()] if isinstance(v, ColumnElement)
    }
    values |= {"read_id": row.id, "read_state": row.state, "read_raised_at": row.raised_at}
    values["read_sends"] = None if whatever_sends else row.sends
    return _ROWS.from_statement(_AS_READ.values(computed)) if computed else _MOVE, values


def _by_column(change: Change) -> Change:
    return {_COLUMNS[name].name: value for name, value in change.items()}


def _is_done(row: Work) -> bool:
    return (row.result or {}).get("status") == "ok"
