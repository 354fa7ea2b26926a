"""What an operator looks for in the ledger, as conditions in SQL."""

import json
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, field_validator
from sqlalchemy import ColumnElement, false
from sqlalchemy.orm import InstrumentedAttribute

from bulkheads.admin.feedback import Rating
from bulkheads.admin.tables import LedgerRow, TurnedAwayRow
from bulkheads.orchestrator.conversation.events import FAULTS, WORST_FIRST

_Text = Annotated[str, Field(max_length=255, pattern=r"^[^\x00]*$")]
Conditions = list[ColumnElement[bool]]


class Search(BaseModel):
    """A turn must match all that is given. Times are Unix times."""

    model_config = ConfigDict(allow_inf_nan=False)

    user: _Text = ""
    name: _Text = ""
    """Words that the user's id must hold, in any letter case."""
    id: _Text = ""
    """That of its trace or of its conversation, for a person who does not know which it is."""
    thread: _Text = ""
    trace: _Text = ""
    expert: _Text = ""
    revision: _Text = ""
    """A trace's id and a revision may be given by their beginning."""
    status: _Text = ""
    feedback: Rating | None = None
    since: float = 0
    until: float | None = None
    limit: int = Field(default=20, ge=1, le=1000)

    @field_validator("status")
    @classmethod
    def _is_known(cls, status: str) -> str:
        if status not in ("", *WORST_FIRST):
            raise ValueError(f"A turn's status is one of: {', '.join(WORST_FIRST)}")
        return status

    def of_turns(self) -> Conditions:
        """The conditions on the ledger, but for those on the time."""
        # The text of [expert, revision], as far as they are given.
        who = json.dumps([self.expert, self.revision])[:-2].removeprefix('[""')
        statuses, id = FAULTS if self.status == "failed" else [self.status], self.id.strip().lower()
        asked = [
            (id, _trace_begins(id) | (LedgerRow.thread_id == id)),
            (self.thread, LedgerRow.thread_id == self.thread),
            (self.trace, _trace_begins(self.trace)),
            (self.expert or self.revision, LedgerRow.experts.contains(who, autoescape=True)),
            (self.status, LedgerRow.status.in_(statuses)),
            (self.feedback, LedgerRow.feedback == self.feedback),
        ]
        return [*self._whose(LedgerRow.user_id), *(each for is_given, each in asked if is_given)]

    def of_turned_away(self) -> Conditions:
        """Such a request has only a user and a minute, and counts as `refused`."""
        of_turns = self.id, self.thread, self.trace, self.expert, self.revision, self.feedback
        if any(of_turns) or self.status not in ("", "refused"):
            return [false()]
        from_its_minute = self.model_copy(update={"since": self.since // 60 * 60})
        return [*self._whose(TurnedAwayRow.user_id), *from_its_minute.when(TurnedAwayRow.minute)]

    def when(self, at: InstrumentedAttribute[float]) -> Conditions:
        return [at >= self.since, *([] if self.until is None else [at < self.until])]

    def _whose(self, user: InstrumentedAttribute[str]) -> Conditions:
        words = [user.icontains(word, autoescape=True) for word in self.name.split()]
        return [user == self.user, *words] if self.user else words


def _trace_begins(text: str) -> ColumnElement[bool]:
    """The range lets the database use its index. No digit of an id comes after "z"."""
    id = LedgerRow.trace_id
    return id.between(text, f"{text}z") & id.startswith(text, autoescape=True)
