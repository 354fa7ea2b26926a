"""Writes that ended `unknown`, as users are warned of them and operators close them."""

from pydantic import BaseModel

from bulkheads.contract.task import Code, Result

_WARNING = " (Warning: an earlier try may already have done this. Approving could do it twice.)"


class UnknownWrite(BaseModel):
    expert: str
    user: str
    key: str
    """The idempotency key, which an outside system was given as `call.key`."""
    effect: str
    approved_at: float


class Finding(BaseModel):
    """What an operator found out about such a write."""

    made: bool
    by: str


def unknown_outcome(expert: str, *, keeps_record: bool) -> Result:
    """The result of a write whose reply was lost. Without a record, asking again cannot help."""
    answer = f"The change was sent to {expert}, but I cannot tell yet whether it was made."
    code: Code | None = None if keeps_record else "cannot_tell"
    return Result(expert=expert, status="unknown", code=code, answer=answer)


def with_warning(effect: str) -> str:
    """The effect of a write that repeats one whose outcome is unknown."""
    return effect.removesuffix(_WARNING) + _WARNING
