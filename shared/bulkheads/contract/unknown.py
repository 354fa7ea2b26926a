"""Writes that ended `unknown`, as users are warned of them and operators close them."""

from pydantic import BaseModel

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


def with_warning(effect: str) -> str:
    """The effect of a write that repeats one whose outcome is unknown."""
    return effect.removesuffix(_WARNING) + _WARNING
