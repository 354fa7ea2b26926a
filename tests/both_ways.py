"""Tests of conversations run twice: as a LangGraph server runs the graph, and by `POST /ag-ui`.

A file takes part with `pytestmark = BOTH_WAYS`. Its harnesses then change their way in, and nothing
else. A test that needs a thread's checkpoints is marked `@LANGGRAPH_ONLY`.
"""

import pytest
from langchain_core.messages import convert_to_messages
from langgraph.types import Command

from bulkheads.errors import BulkheadsError
from bulkheads.orchestrator.api.ag_ui import logger
from bulkheads.orchestrator.writes.wording import NO_NEWS
from tests.stand_ins.ag_ui_client import AgUi, file_part, message

BOTH_WAYS = pytest.mark.both_ways
LANGGRAPH_ONLY = pytest.mark.langgraph_only


async def run_by_ag_ui(chat, given):
    """In place of `OrchestratorHarness._run`. The messages are read back from the conversation."""
    client = AgUi.beside(chat)

    def on_event(event):
        if event.type == "CUSTOM":
            chat.streamed.append(event.value["result"])
        elif event.type == "TEXT_MESSAGE_CONTENT" and chat.on_text:
            chat.on_text(event.delta)

    client.on_event = on_event
    failures = []  # a test that breaks a run expects its own exception, which is only logged
    logger.addFilter(note := lambda record: failures.append(record.exc_info[1]))
    try:
        stream = await client.run(**await _request(client, given))
    finally:
        logger.removeFilter(note)
    if stream.events[-1].type == "RUN_ERROR":
        raise failures[-1] if failures else BulkheadsError(stream.events[-1].message)
    held = [
        {"type": "human" if m["role"] == "user" else "ai", "id": m["id"], "content": m["text"]}
        for m in (await client.page(limit=200))["messages"]
    ]
    if given == {"news": True} and not (stream.text or stream.interrupt):
        held.append({"type": "ai", "id": "none", "content": NO_NEWS})  # this way adds no message
    output = stream.output | {"thread_id": chat.thread, "messages": held}
    if pause := stream.interrupt:
        output["__interrupt__"] = [{"id": pause.id, "value": pause.metadata}]
    return output


async def _request(client, given):
    if isinstance(given, Command):
        card = (await client.page())["interrupt"] or {"id": "none"}
        return {"resume": client.resume(card["id"], *given.resume["decisions"])}
    said = map(_as_sent, convert_to_messages(given.get("messages", [])))
    props = {key: value for key, value in given.items() if key != "messages"}
    return {"messages": list(said), "forwardedProps": props}


def _as_sent(said):
    content = said.content if isinstance(said.content, str) else [*map(_as_part, said.content)]
    return message(content, said.id, {"human": "user", "ai": "assistant"}[said.type])


def _as_part(block):
    if block["type"] == "text":
        return block
    return file_part(block["filename"], block["base64"], block["mime_type"])
