"""`token`, `ask` and `call`."""

import asyncio
import base64
import json
import mimetypes
import uuid
from contextlib import aclosing
from pathlib import Path
from typing import Annotated, Any

import typer

from bulkheads.errors import BulkheadsError
from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import listed, task_token
from bulkheads.manifest import load_manifests
from bulkheads.settings import ORCHESTRATOR
from bulkheads_tools.cli import pending, turns
from bulkheads_tools.cli.terminal import (
    AsJson,
    Claims,
    Role,
    User,
    errors,
    local_fleet,
    out,
    print_json,
    read_claims,
)
from bulkheads_tools.conversation import Conversation

_ALSO_TEXT = (".log", ".md")
"""Python knows no type for these."""

Yes = Annotated[bool, typer.Option("--yes", help="Approve every write.")]


def token(
    user: User,
    role: Role = "customer",
    audience: Annotated[str, typer.Option(help="The service that it opens.")] = ORCHESTRATOR,
    claims: Claims = None,
) -> None:
    """Print a development token."""
    fleet = local_fleet()
    if audience == ORCHESTRATOR:
        print(fleet.token(user, role, read_claims(claims)))
        return
    manifests = load_manifests(fleet.settings)
    if audience not in manifests:
        raise BulkheadsError(f"There is no expert {audience!r}. There are: {', '.join(manifests)}.")
    key = Keyring(fleet.settings).private_key(ORCHESTRATOR)
    scopes = manifests[audience].grant(ORCHESTRATOR, role)
    carried = listed(read_claims(claims), manifests[audience].claims)
    own: dict[str, Any] = {"user": user, "scopes": scopes, "user_claims": carried}
    print(task_token(key, actor=ORCHESTRATOR, audience=audience, seconds=3600, **own))


def ask(
    user: User,
    text: Annotated[str | None, typer.Argument(help="Without it, a chat begins.")] = None,
    role: Role = "customer",
    thread: Annotated[str | None, typer.Option(help="A thread's id, or any name for one.")] = None,
    attach: Annotated[
        list[Path] | None, typer.Option(help="A file to send with the first message.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
    claims: Claims = None,
) -> None:
    """Ask the fleet in words."""
    if text is None and as_json:
        raise BulkheadsError("--json needs the text to ask, since a chat is not one JSON value.")
    files = [_file_part(path) for path in attach or []]
    chat = _conversation(user, role, claims, thread, quiet=as_json)

    async def turn(words: str) -> None:
        output = await chat.say([{"type": "text", "text": words}, *files] if files else words)
        files.clear()
        output = await turns.see_through(chat, output, yes=yes, ask=not as_json, show=not as_json)
        if as_json:
            said, _ = await chat.read()
            print_json(output | {"messages": said})
            return
        turns.show_reply(output, chat.streamed)
        if turns.actions(output):
            out.print("  To approve it, ask again with --yes, or at a terminal.")
        turns.show_tickets(output, user)
        turns.show_bill(output)

    def until_stopped(words: str) -> None:
        """Ctrl-C cancels the turn, which closes its connection. A chat then goes on."""
        try:
            loop.run(turn(words))
        except KeyboardInterrupt:
            errors.print(f"\n  Stopped. The next reply in thread {chat.thread} tells any change.")
            if text is not None:
                raise

    with asyncio.Runner() as loop:
        try:
            if text is not None:
                until_stopped(text)
            while text is None:
                if words := input("you> ").strip():
                    until_stopped(words)
        except EOFError:
            out.print()
        finally:
            loop.run(chat.aclose())


def call(
    expert: str,
    operation: str,
    user: User,
    role: Role = "customer",
    args: Annotated[str, typer.Option(help="The arguments, as a JSON object.")] = "{}",
    yes: Yes = False,
    output: pending.Output = None,
    as_json: AsJson = False,
    claims: Claims = None,
    wait: pending.Wait = False,
) -> None:
    """Call one operation through the orchestrator, with no model, and print its result."""
    try:
        task = {"expert": expert, "operation": operation, "arguments": json.loads(args)}
    except ValueError as error:
        raise BulkheadsError(f"--args is not valid JSON: {error}") from None

    async def run() -> dict[str, Any]:
        async with aclosing(_conversation(user, role, claims, None, quiet=True)) as chat:
            return await turns.see_through(chat, await chat.send(task), yes=yes, ask=not as_json)

    ended = asyncio.run(run())
    if not ended["results"]:
        raise BulkheadsError(ended["messages"][-1]["content"])
    result = ended["results"][-1]
    if result["status"] == "pending" and (wait or output):
        result = pending.wait_for(result["ticket"], user)["result"]
        ended = {"messages": [{"type": "ai", "content": result["answer"]}], "results": []}
    if output:
        pending.save_file(result, output)
    if as_json:
        print_json(result)
    else:
        turns.show_result(result)
        turns.show_reply(ended)
        turns.show_tickets(ended, user)


def thread_id(user: str, thread: str) -> str:
    """The servers take only UUIDs, so a name stands for one."""
    try:
        return str(uuid.UUID(thread))
    except ValueError:
        return str(uuid.uuid5(uuid.NAMESPACE_URL, json.dumps([user, thread])))


def _conversation(
    user: str, role: str, claims: list[str] | None, thread: str | None, *, quiet: bool
) -> Conversation:
    fleet = local_fleet()
    return Conversation(
        fleet.orchestrator_url(),
        fleet.token(user, role, read_claims(claims)),
        thread and thread_id(user, thread),
        on_result=None if quiet else turns.show_result,
        on_text=None if quiet else turns.show_text,
    )


def _file_part(path: Path) -> dict[str, Any]:
    try:
        content = base64.b64encode(path.read_bytes()).decode()
    except OSError as error:
        raise BulkheadsError(f"Cannot read {path}: {error.strerror}.") from None
    kind = "text/plain" if path.suffix.lower() in _ALSO_TEXT else mimetypes.guess_type(path)[0]
    source = {"type": "data", "value": content, "mimeType": kind or "application/octet-stream"}
    part = "image" if kind and kind.startswith("image/") else "document"
    return {"type": part, "source": source, "metadata": {"filename": path.name}}
