"""What a user says to the tills, and ways to look at what came of it."""

import asyncio
import json

from sqlalchemy import create_engine, text

from bulkheads.settings import Settings
from bulkheads.storage.connecting import database_url
from tests.fleets import eventually, task
from tests.system.failure.tills import ADD, caller, look
from tests.unit.orchestrator.talk import plan

HOLD = task("alpha", "hold")
ADDED = "Added $1 at alpha."


def planner(request):
    """A message is its own plan. Any other is answered with its echo."""
    texts = [each["content"] for each in request["messages"] if each["role"] == "user"]
    said = next(text for text in texts[::-1] if not text.startswith("Results"))
    if said.startswith("["):
        return plan(*json.JSONDecoder().raw_decode(said)[0])
    return plan(reply=f"You said: {said}")


def words(*tasks):
    return json.dumps(tasks)


ADD_THEN_HOLD = words(ADD | {"id": "add"}, HOLD | {"after": ["add"]})


def message(content):
    return {"messages": [{"role": "user", "content": content}]}


def visit(number):
    return words(task("alpha", "visit", number=number))


async def start(chat, **request):
    """Start a run, and return its id."""
    await chat.client.threads.create(thread_id=chat.thread, if_exists="do_nothing")
    return (await chat.client.runs.create(chat.thread, "orchestrator", **request))["run_id"]


async def in_thread(chat):
    state = await chat.client.threads.get_state(chat.thread)
    return [each["content"] for each in state["values"].get("messages", [])]


async def in_conversation(chat):
    page = await chat.request("GET", f"/conversations/{chat.thread}/messages")
    return [each["text"] for each in page["messages"]]


async def listed(chat):
    return [each["id"] for each in (await chat.request("GET", "/conversations"))["conversations"]]


async def threads(chat):
    return [each["thread_id"] for each in await chat.client.threads.search(limit=100)]


async def ledger(tills, user):
    return await tills.chat("operator", "operator").request("GET", "/ledger", params={"user": user})


async def until_held(tills, user):
    async def is_held():
        return (await look(tills, user))["waiting"]

    await eventually(is_held, 30)


async def release(tills, user):
    async with caller(tills) as clerk:
        await clerk.acting_for(user).call("alpha", "release")


async def sql(tills, statement, **values):
    """Read or change the orchestrator's database behind its back."""
    url = tills.environment("orchestrator").get("BULKHEADS_DATABASE_URL")
    url = database_url("orchestrator", Settings.only(home=tills.home, database_url=url))

    def execute():
        engine = create_engine(url if url.host else url.set(drivername="sqlite"))
        with engine.begin() as db:
            result = db.execute(text(statement), values)
            rows = result.all() if result.returns_rows else result.rowcount
        engine.dispose()
        return rows

    return await asyncio.to_thread(execute)
