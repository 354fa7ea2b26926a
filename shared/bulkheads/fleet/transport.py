"""How a task reaches an expert, whatever lies between."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from bulkheads.contract import Result, Task
from bulkheads.contract.caps import OnText
from bulkheads.identity.tokens import Approval
from bulkheads.manifest import Role


@dataclass(frozen=True)
class Principal:
    """Whom a call is for, and on what terms. With no role, the service calls for itself."""

    user: str
    role: Role | None
    asked_at: float | None = None
    """When their request arrived. An expert remembers nothing of one from before a `forget`."""
    deadline: datetime | None = None
    """When their whole request must end. A task ends sooner if its expert's manifest says so."""
    on_text: OnText | None = None
    """Where they take an answer while it is written."""
    claims: Mapping[str, Any] = field(default_factory=dict)
    """Of their token. Each expert is sent those that its manifest lists."""
    trace_id: str | None = None
    """The id of their request's trace, as 32 hexadecimal digits."""
    max_model_calls: int | None = None
    """The task's budget. With None, the expert uses its own."""
    from_user: bool = False
    """True for a task that is as they gave it, with no model between."""
    shadow: bool = False
    """True for a rollout's copy of a task, which changes nothing."""

    @property
    def person(self) -> str | None:
        return None if self.role is None else self.user


class Transport(Protocol):
    async def send(self, task: Task, who: Principal, approval: Approval | None = None) -> Result:
        """Send one task and return its result. A failure is a status, and is never raised.

        An approved write that may have run without a reply ends as `unknown`.
        """

    async def poll(
        self, expert: str, ticket: str, who: Principal, *, cancel: bool = False
    ) -> Result | None:
        """Ask how a job is doing, or cancel it. None where its expert does not say."""
