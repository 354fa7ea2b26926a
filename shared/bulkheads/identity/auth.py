"""The servers' auth handler. What it does not open stays closed."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from langgraph.runtime import Runtime
from langgraph_sdk import Auth
from langgraph_sdk.auth.types import StudioUser

from bulkheads.identity.tokens import Caller
from bulkheads.identity.verify import BadToken, ProviderDown, Verifier
from bulkheads.storage.owners import ThreadOwners

Admit = Callable[[Caller], Awaitable[None]]


def make_auth(
    verifier: Verifier,
    owners: ThreadOwners,
    *,
    admit: Admit | None = None,
    on_delete: Callable[[Caller, str], Awaitable[None]] | None = None,
    may_take: Callable[[Caller, str], Awaitable[bool]] | None = None,
    own_caller: Callable[[Mapping[str, str]], Caller | None] = lambda _: None,
) -> Auth:
    """Threads and runs for their owner, assistants to read, and nothing else.

    Args:
        admit: May refuse a new run by raising `Auth.exceptions.HTTPException`.
        on_delete: Is given the caller and the id of a thread that they ask to delete, which may
            be somebody else's.
        may_take: Says whether a caller may make, or run on, a thread with no recorded owner.
            Without it, who asks first is recorded as the owner. This handler runs before the
            server's own check, so where a thread may outlive that record, it must be claimed
            after that check instead.
        own_caller: Tells from its headers whom a request is for, if this process made it itself.
    """
    auth = Auth()

    @auth.authenticate
    async def authenticate(headers: Mapping[Any, Any]) -> dict[str, Any]:
        given = {_text(name).lower(): _text(value) for name, value in headers.items()}
        try:
            caller = own_caller(given) or await verifier.check(given)
        except ProviderDown as error:  # over a WebSocket, which `RequestLimits` does not see
            retry = {"Retry-After": str(error.retry_after)}
            raise Auth.exceptions.HTTPException(503, str(error), retry) from None
        except BadToken as error:
            raise Auth.exceptions.HTTPException(401, str(error)) from None
        return {"identity": caller.owner, "caller": caller.model_dump_json()}

    @auth.on
    async def deny(ctx: Auth.types.AuthContext, value: Any) -> bool:
        return False

    @auth.on.assistants
    async def read_only(ctx: Auth.types.AuthContext, value: Any) -> bool:
        return ctx.action in ("read", "search")

    @auth.on.threads
    async def owner_only(ctx: Auth.types.AuthContext, value: Any) -> Auth.types.FilterType:
        caller = caller_from(ctx.user, verifier)
        creating = ctx.action in ("create", "create_run")
        thread = value.get("thread_id")
        if thread and ctx.action == "delete" and not value.get("run_id"):
            # The filter guards this. A lookup would wait, which `DeletesWithoutAPause` explains.
            if on_delete:
                await on_delete(caller, str(thread))
        elif thread:  # A crashed server can forget a young thread's owner and keep its checkpoints.
            id = str(thread)
            is_claim = creating and not may_take
            owner = await (owners.claim(id, caller.owner) if is_claim else owners.find(id))
            is_reserved = creating and not owner and may_take and not await may_take(caller, id)
            if is_reserved or owner not in (None, caller.owner):
                raise Auth.exceptions.HTTPException(404, "Thread not found.")
        if ctx.action == "create_run":
            _refuse_jumps(value)
            _refuse_unowned(value)
            if admit:
                await admit(caller)
        if creating or (ctx.action == "update" and value.get("metadata")):
            if value.get("metadata") is None:
                value["metadata"] = {}
            value["metadata"]["owner"] = caller.owner
        return {"owner": caller.owner}

    return auth


def caller_of(runtime: Runtime[Any], verifier: Verifier) -> Caller:
    """Who started this run. A graph that is served without our auth handler serves no one."""
    return caller_from(runtime.server_info.user if runtime.server_info else None, verifier)


def caller_from(user: Any, verifier: Verifier) -> Caller:
    """The caller in the user that a server has authenticated."""
    if proved := getattr(user, "caller", None):
        return Caller.model_validate_json(proved)
    if isinstance(user, StudioUser) or getattr(user, "kind", None) == "StudioUser":
        return verifier.studio()
    raise BadToken("This run has no signed-in user. Check `auth` in langgraph.json.")


def _refuse_jumps(run: Mapping[str, Any]) -> None:
    # With `goto`, one run could start any node any number of times, past every limit.
    command = run.get("kwargs", run).get("command") or {}
    if command.get("goto") not in (None, [], "__end__"):
        raise Auth.exceptions.HTTPException(403, "A command may resume a run, not steer it.")


def _refuse_unowned(run: Mapping[str, Any]) -> None:
    # The server would name the thread after we have answered, so its owner could not be recorded.
    if not run.get("thread_id") and run.get("kwargs", {}).get("temporary") is False:
        raise Auth.exceptions.HTTPException(403, "To keep a run, create its thread first.")


def _text(value: str | bytes) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else value
