"""The files in a user's messages. Each is stored once, and a reference takes its place."""

import mimetypes
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from langchain_core.messages import AnyMessage, HumanMessage
from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession

from bulkheads.contract import Attachment, fingerprint
from bulkheads.contract.attachment import accepts, size
from bulkheads.orchestrator.conversation.causes import Cause
from bulkheads.orchestrator.conversation.events import File, Message, Noted
from bulkheads.orchestrator.conversation.log import Log
from bulkheads.orchestrator.conversation.store import ConversationRow, FileRow

_MOST_FILES = 20
_STORED = "bulkheads/"
"""How the `file_id` of a reference begins."""
_TYPES = mimetypes.MimeTypes()  # Python's own table, which reads no file


def as_recorded(message: AnyMessage) -> Message:
    """Its files must be stored already. LangChain's `text` would run two blocks together."""
    parts = [message.content] if isinstance(message.content, str) else message.content
    texts = (each if isinstance(each, str) else _text(each) for each in parts)
    return Message(
        id=str(message.id),
        role="user" if message.type == "human" else "assistant",
        text="\n".join(each for each in texts if each is not None),
        files=tuple(filter(None, map(_referred_to, _file_blocks(message)[:_MOST_FILES]))),
    )


def content_of(message: Message) -> Any:
    """What a thread holds of a recorded message."""
    blocks = [{"type": "text", "text": message.text}, *map(_reference, message.files)]
    return blocks if message.files else message.text


async def with_references(log: Log, message: AnyMessage, *, keep: bool = True) -> AnyMessage:
    """Store a message's files, and return it with a reference in the place of each."""
    references = {}
    for block in _file_blocks(message)[:_MOST_FILES]:
        if not _referred_to(block) and (file := _read(block)):
            name = await _store(log, file) if keep else file.name
            stored = File(name=name, mime_type=file.mime_type, size=size([file]))
            references[id(block)] = _reference(stored)
    content = [references.get(id(block), block) for block in message.content if references]
    return message.model_copy(update={"content": content}) if references else message


def sort_out(
    messages: Collection[AnyMessage], taken: list[str], most_bytes: int
) -> tuple[list[File], list[Noted]]:
    """The files that some expert takes, and what to tell the user of all the others."""
    files = []
    faults: dict[str, Cause] = {}
    able = f" I can take: {', '.join(dict.fromkeys(taken))}." if taken else ""
    for blocks in map(_file_blocks, messages):
        for block in blocks[:_MOST_FILES]:
            if (file := _referred_to(block)) is None:
                why = (
                    "it is a link" if _standard(block).get("url") else "it is broken or has no type"
                )
                faults[f"I could not take an attachment, because {why}."] = "bad_request"
            elif not accepts(taken, file.mime_type):
                why = f"no expert takes {file.mime_type}.{able}"
                faults[f"I cannot read {file.name}: {why}"] = "attachment_not_taken"
            elif file.size > most_bytes:
                limit = f"the limit of {most_bytes:,} bytes"
                faults[f"I cannot read {file.name}: it is over {limit}."] = "attachment_too_large"
            else:
                files.append(file)
        if len(blocks) > _MOST_FILES:
            faults[f"I took only the first {_MOST_FILES} attachments."] = "bad_request"
    return list(dict.fromkeys(files)), [Noted(text=why, cause=faults[why]) for why in faults]


def accepted(files: Collection[File], patterns: Collection[str]) -> list[str]:
    """The names of the files that a list of media types covers."""
    return [file.name for file in files if accepts(patterns, file.mime_type)]


async def named(db: AsyncSession, user: str, thread: str, names: list[str]) -> list[Attachment]:
    """A conversation's files with these names, in that order, less those that it lacks."""
    own = select(ConversationRow.id).filter_by(user_id=user, thread_id=thread).scalar_subquery()
    wanted = FileRow.name.in_([name for name in names if "\0" not in name])
    rows = await db.scalars(select(FileRow).where(FileRow.conversation_id == own, wanted))
    found = {row.name: Attachment.of(row.name, row.mime_type, row.content) for row in rows}
    return [found[name] for name in dict.fromkeys(names) if name in found]


async def _store(log: Log, file: Attachment) -> str:
    """Returns its name, which is changed if another file has it, as pasted pictures do."""
    digest, database = fingerprint(file.mime_type, file.base64), log.store.database
    async with database.write() as db:
        for name in (file.name, f"{digest[:6]}-{file.name}", f"{digest}-{file.name}"):
            own = {"conversation_id": log.row.id, "name": name}
            known = await db.scalar(select(FileRow.digest).filter_by(**own))
            if known is None:
                db.add(
                    FileRow(**own, digest=digest, mime_type=file.mime_type, content=file.content)
                )
                log.row.size += size([file])
            if known in (None, digest):
                break
    return name


def _reference(file: File) -> dict[str, Any]:
    about = {"filename": file.name, "mime_type": file.mime_type, "size": file.size}
    return {"type": "file", "file_id": _STORED + file.name, **about}


def _referred_to(block: dict[str, Any]) -> File | None:
    if block.get("file_id") == f"{_STORED}{block.get('filename')}":
        with suppress(ValidationError):
            about = {"name": block["filename"], "mime_type": block.get("mime_type")}
            Attachment.model_validate(about | {"base64": ""})
            return File.model_validate(about | {"size": block.get("size")})
    return None


def _text(block: dict[str, Any]) -> str | None:
    is_text = block.get("type") == "text" and isinstance(block.get("text"), str)
    return block["text"] if is_text else None


def _file_blocks(message: AnyMessage) -> list[dict[str, Any]]:
    blocks = message.content if message.type == "human" else []
    return [each for each in blocks if isinstance(each, dict) and each.get("type") != "text"]


def _standard(block: dict[str, Any]) -> dict[str, Any]:
    """LangChain puts each provider's blocks into its own form, but for its JavaScript's."""
    try:
        return dict(HumanMessage([block]).content_blocks[0])
    except Exception:  # a block may have any shape
        return {}


def _read(given: dict[str, Any]) -> Attachment | None:
    block = _standard(given)
    extras = _fields(block.get("extras"))
    about = block | extras | _fields(block.get("metadata") or extras.get("metadata"))
    kind = str(block.get("mime_type") or block.get("mimeType") or "").split(";")[0].strip().lower()
    try:
        if isinstance(text := block.get("text"), str):
            file = Attachment.of("text", kind or "text/plain", text.encode())
        else:
            content = block.get("base64") or block.get("data")
            file = Attachment.model_validate({"name": "file", "mime_type": kind, "base64": content})
    except ValidationError:
        return None
    name = str(about.get("filename") or about.get("name") or about.get("title") or "")
    ending = _TYPES.guess_extension(file.mime_type) or ""
    name = " ".join(name.replace("\0", " ").split())[:100]
    file.name = name or f"file-{fingerprint(file.base64)[:6]}{ending}"
    return file


def _fields(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
