"""`token`, `ask`, `call` and `save`."""

import asyncio
import base64
import json
import mimetypes
import uuid
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from bulkheads.contract import returned
from bulkheads.contract.returned import ReturnedFile
from bulkheads.errors import BulkheadsError
from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import listed, task_token
from bulkheads.manifest import load_manifests
from bulkheads.settings import ORCHESTRATOR
from bulkheads_tools.cli import pending, saving, turns
from bulkheads_tools.cli.terminal import (
    AsJson,
    Claims,
    Role,
    User,
    as_user,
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
    output: saving.Output = None,
) -> None:
    """Ask the fleet in words."""
    if text is None and output:
        raise BulkheadsError("--output needs the text to ask. After a chat, use `bulkheads save`.")
    if text is None and as_json:
        raise BulkheadsError("--json needs the text to ask, since a chat is not one JSON value.")
    files = [_file_part(path) for path in attach or []]
    chat = _conversation(user, role, claims, thread, quiet=as_json)

    listed, tickets = list[dict[str, Any]](), list[str]()

    async def turn(words: str) -> None:
        ended = await chat.say([{"type": "text", "text": words}, *files] if files else words)
        files.clear()
        ended = await turns.see_through(chat, ended, yes=yes, ask=not as_json, show=not as_json)
        given = await chat.last_files()
        if as_json:
            said, _ = await chat.read()
            print_json(ended | {"messages": said, "files": given})
        else:
            turns.show_reply(ended, chat.streamed)
            if turns.actions(ended):
                out.print("  To approve it, ask again with --yes, or at a terminal.")
            saving.show_files([] if output else given, chat.thread, user)
            turns.show_tickets(ended, user)
            turns.show_bill(ended)
        listed.extend(given)
        tickets.extend(each["ticket"] for each in ended["results"] if each["status"] == "pending")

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
    if output:
        listed += [file for each in tickets for file in pending.wait_for(each, user)["files"]]
        _download(listed, user, output, "The reply holds no file to save.")


def call(
    expert: str,
    operation: str,
    user: User,
    role: Role = "customer",
    args: Annotated[str, typer.Option(help="The arguments, as a JSON object.")] = "{}",
    yes: Yes = False,
    output: saving.Output = None,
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
    thread = ended["thread_id"]
    if not ended["results"]:
        raise BulkheadsError(ended["messages"][-1]["content"])
    result = ended["results"][-1]
    if result["status"] == "pending" and (wait or output):
        result = pending.wait_for(result["ticket"], user)["result"]
        ended = {"messages": [{"type": "ai", "content": result["answer"]}], "results": []}
    if output:
        saving.save_result(result, output)
    if as_json:
        print_json(result)
    else:
        turns.show_result(result)
        turns.show_reply(ended)
        turns.show_tickets(ended, user)
        if not output:
            saving.show_files(returned.listed(result["data"], ""), thread, user)


def save(
    thread: Annotated[str, typer.Argument(help="A thread's id, or the name that you gave it.")],
    user: User,
    output: saving.Output = None,
) -> None:
    """Save the files that experts have returned in a conversation, by default in this folder."""
    own = thread_id(user, thread)
    jobs = pending.every_page(partial(as_user, user, None), "/pending", thread=own, data=False)

    async def read() -> list[dict[str, Any]]:
        async with aclosing(_conversation(user, None, None, own, quiet=True)) as chat:
            return (await chat.read())[1]

    listed = [file for each in (*asyncio.run(read()), *jobs) for file in each["files"]]
    _download(listed, user, output or Path(), "No expert has returned a file in that conversation.")


def _download(listed: list[dict[str, Any]], user: str, path: Path, if_none: str) -> None:
    async def fetch() -> list[ReturnedFile]:
        async with aclosing(_conversation(user, None, None, None, quiet=True)) as chat:
            return await chat.download(listed)

    if not listed:
        raise BulkheadsError(if_none)
    saving.save(asyncio.run(fetch()), path)


def thread_id(user: str, thread: str) -> str:
    """The servers take only UUIDs, so a name stands for one."""
    try:
        return str(uuid.UUID(thread))
    except ValueError:
        return str(uuid.uuid5(uuid.NAMESPACE_URL, json.dumps([user, thread])))


def _conversation(
    user: str, role: str | None, claims: list[str] | None, thread: str | None, *, quiet: bool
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
