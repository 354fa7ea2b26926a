"""Who may use which route."""

from typing import Annotated

from fastapi import Depends, HTTPException

from bulkheads.identity.tokens import Caller, UserId
from bulkheads.server.app import SignedIn

OPERATOR = "operator"


async def _operator(caller: SignedIn) -> Caller:
    if OPERATOR not in caller.roles:
        raise HTTPException(403, "Only an operator may do this.")
    return caller


async def _self_or_operator(user: UserId, caller: SignedIn) -> str:
    if user != caller.user:
        await _operator(caller)
    return user


Operator = Annotated[Caller, Depends(_operator)]
Subject = Annotated[str, Depends(_self_or_operator)]
"""The query's `user`, who must be the caller unless an operator calls."""
