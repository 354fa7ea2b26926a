import asyncio
import operator
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from sqlalchemy import select

from bulkheads import BulkheadsError, Expert, NeedsInput, Orchestrator, Task
from bulkheads.expert.adapters.graph import threads
from bulkheads.storage.tables import PausedThread
from bulkheads.testing import ScriptedModel, run_expert, run_orchestrator
from tests.envelopes import send_with
from tests.fleets import eventually, reply, statuses

ran = []


@pytest.fixture(autouse=True)
def _nothing_has_run():
    ran.clear()


def graph_of(*nodes, state=MessagesState, at_once=False, **options):
    builder, before = StateGraph(state), START
    for number, node in enumerate(nodes):
        builder.add_node(f"n{number}", node).add_edge(before, f"n{number}")
        before = START if at_once else f"n{number}"
    return builder.compile(**options)


def wrap(graph, **options):
    expert = Expert("old", "Does what it always did.")
    expert.wrap(graph, scope="old:use", **options)
    return expert


def prepare(state):
    ran.append("prepare")


def book(state):
    day = interrupt("Which day?")
    ran.append(day)
    if day == "doomsday":
        raise RuntimeError
    return {"messages": [("ai", f"{state['messages'][0].text}: {day}")]}


async def kept(expert):
    async with expert.database.read() as db:
        return [row for row in await db.scalars(select(PausedThread)) if row.checkpoints]


async def test_a_graph_gets_only_the_task_and_keeps_nothing():
    def look(state, config):
        ran.extend([[each.text for each in state["messages"]], config["configurable"]["user_id"]])
        return {"messages": [("ai", "Seen.")]}

    async with run_expert(wrap(graph_of(look)), user="ann") as expert:
        assert (await expert.ask("first")).answer == "Seen."
        await expert.call("ask", request="second")
        assert await kept(expert) == []
    assert ran == [["first"], "ann", ["second"], "ann"]


async def test_it_resumes_where_it_stopped_inside_a_subgraph_on_another_replica(tmp_path):
    old, url = wrap(graph_of(prepare, graph_of(prepare, book))), f"sqlite:///{tmp_path}/old.db"
    async with run_expert(old, database_url=url) as expert:
        asked = await expert.ask("Lunch")
        assert (asked.status, asked.answer) == ("needs_input", "Which day?")
    async with run_expert(old, database_url=url) as expert:
        assert (await expert.reply(asked, "Monday")).answer == "Lunch: Monday"
        assert await kept(expert) == []
    assert ran == ["prepare", "prepare", "Monday"]


async def test_interrupts_raised_at_once_are_asked_in_turn():
    class State(TypedDict):
        said: Annotated[list, operator.add]

    def asking(value, **schema):
        return lambda state: {"said": [interrupt(value, **schema)]}

    sure = asking("Sure?", response_schema=bool)
    size = asking({"question": "Size?", "options": ["S", "L"]})
    graph = graph_of(sure, size, prepare, state=State, at_once=True)
    async with run_expert(wrap(graph, to_input=lambda call, text: {"said": [text]})) as expert:
        result, seen = await expert.ask("go"), []
        replies = {"Sure?": "perhaps", "Sure?\nPlease answer with yes or no.": "No."}
        while result.status == "needs_input":
            seen.append(result.answer)
            result = await expert.reply(result, replies.get(result.answer, "L"))
    assert sorted(seen) == ["Size?\noptions: S, L", *replies]
    assert (result.data, ran) == ({"said": ["go", False, "L"]}, ["prepare"])


async def test_the_author_may_read_the_reply_and_ask_again():
    def to_resume(asked, reply):
        if not reply.endswith("day"):
            raise NeedsInput(f"{asked} Name a weekday.")
        return reply.upper()

    old = wrap(graph_of(book), to_resume=to_resume, to_reply=lambda state: "Booked.")
    async with run_expert(old) as expert:
        again = await expert.reply(await expert.ask("Lunch"), "soon")
        assert again.answer == "Which day? Name a weekday."
        assert (await expert.reply(again, "Monday")).answer == "Booked."
    assert ran == ["MONDAY"]


async def test_only_its_owner_resumes_a_thread():
    async with run_expert(wrap(graph_of(book)), user="ann") as expert:
        asked = await expert.ask("Ann's secret")
        expert.user = "bob"
        other = await expert.reply(asked, "Monday")
        assert (other.status, ran) == ("handoff", [])
        expert.user = "ann"
        assert (await expert.reply(asked, "Friday")).status == "ok"


async def test_what_follows_an_answer_runs_once_however_it_ends():
    async with run_expert(wrap(graph_of(book))) as expert:
        asked = await expert.ask("Lunch")
        results = await asyncio.gather(*(expert.reply(asked, "Monday") for _ in range(3)))
        assert sorted(each.status for each in results) == ["ok", "unknown", "unknown"]
        assert (await expert.reply(await expert.ask("Lunch"), "doomsday")).status == "unknown"
    assert ran == ["Monday", "doomsday"]


async def test_an_expired_thread_is_not_resumed_and_is_deleted(tmp_path):
    old, url = wrap(graph_of(book), keep_seconds=0.5), f"sqlite:///{tmp_path}/old.db"
    async with run_expert(old, database_url=url) as expert:
        asked = await eventually(lambda: _question(expert))
        await asyncio.sleep(0.5)
        assert ((await expert.reply(asked, "Monday")).status, ran) == ("handoff", [])

    async def is_empty():
        return not await kept(expert)

    async with run_expert(old, database_url=url) as expert:
        await eventually(is_empty, 20)


async def _question(expert):
    result = await expert.ask("Lunch")
    return result.question and result


async def test_forgetting_a_user_deletes_their_threads_alone():
    async with run_expert(wrap(graph_of(book))) as expert:
        for expert.user in ("ann", "bob"):
            await expert.ask("Lunch")
        await threads.forget(expert.database, "ann")
        assert [row.user_id for row in await kept(expert)] == ["bob"]


async def test_it_runs_for_no_shadow_task_and_no_caller_without_its_scope():
    async with run_expert(wrap(graph_of(prepare))) as expert:
        shadow = await send_with(expert, Task(expert="old", instruction="Hi"), shadow=True)
        expert.scopes = set()
        assert (shadow.status, (await expert.ask("Hi")).status, ran) == ("skipped", "denied", [])


async def test_a_command_for_a_parent_graph_fails_the_task_and_steers_nothing():
    graph = graph_of(lambda state: Command(graph=Command.PARENT, goto="work"))
    async with run_expert(wrap(graph)) as expert:
        assert (await expert.ask("Hi")).status == "failed"


@pytest.mark.parametrize(
    ("graph", "named"),
    [
        (StateGraph(MessagesState), "compile"),
        (graph_of(prepare, state=TypedDict("State", {"x": int})), "to_input"),
        (graph_of(prepare, interrupt_before=["n0"]), "interrupt_before"),
    ],
)
def test_a_graph_that_cannot_be_wrapped_says_why(graph, named):
    with pytest.raises(BulkheadsError, match=named):
        wrap(graph)


@tool
def send(to: str) -> str:
    """Send a letter."""
    ran.append(to)
    return "sent"


def letters(*names):
    return ScriptedModel.tools(*[("send", {"to": name}) for name in names])


def agent(model, mode="batched", allowed=("approve", "edit", "reject")):
    review = {"send": {"allowed_decisions": list(allowed)}}
    chat = ChatOpenAI(model="scripted", base_url=model.url, api_key="unused", max_retries=0)
    middleware = [HumanInTheLoopMiddleware(review, interrupt_mode=mode)] if allowed else []
    return wrap(create_agent(chat, [send], middleware=middleware))


@pytest.mark.parametrize("mode", ["batched", "per_call"])
async def test_reviewed_tool_calls_run_once_and_only_after_approval(model, mode):
    model.script(letters("ann", "bob"), letters("cy"), "All sent.")
    async with run_expert(agent(model, mode)) as expert:
        (first,) = (asked := await expert.ask("Write to them")).proposals
        assert (first.effect, ran) == ("Send\n- To: ann\n\nSend\n- To: bob", [])
        (second,) = (between := await expert.apply(first)).proposals
        assert second.effect == f"Send\n- To: cy\n\nAlready done:\n\n{first.effect}"
        assert (await expert.apply(first)).proposals == [second]
        done = await expert.apply(second)
        assert (await expert.apply(first)).answer == done.answer == "All sent."
        assert await kept(expert) == []
    assert sorted(ran) == ["ann", "bob", "cy"]
    assert (asked.usage + between.usage + done.usage).model_dump(include={*model.usage}) == (
        model.usage
    )


@pytest.mark.parametrize(
    ("decision", "status", "sent"),
    [("approve", "ok", ["ann", "cy"]), ("reject", "rejected", ["ann"])],
)
async def test_a_customer_is_asked_at_each_review_of_one_task(model, decision, status, sent):
    model.script(letters("ann"), letters("cy"), "All sent.")
    async with run_orchestrator(Orchestrator(), agent(model)) as chat:
        await chat.send({"expert": "old", "instruction": "Write to them"})
        between = await chat.decide("approve")
        done = await chat.decide(decision)
    effect = "Send\n- To: cy\n\nAlready done:\n\nSend\n- To: ann"
    assert reply(between) == f"Waiting for your approval: {effect}"
    assert (statuses(done), ran) == ([status], sent)
    assert reply(done).endswith("All sent." if status == "ok" else effect.partition("cy")[2])


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize(("allowed", "sent"), [(["approve", "edit"], ["bob"]), (["approve"], [])])
async def test_a_call_may_be_edited_where_the_agent_allows_it(model, mode, allowed, sent):
    model.script(letters("ann"), "Sent.")
    async with run_expert(agent(model, mode, allowed)) as expert:
        (proposal,) = (await expert.ask("Write")).proposals
        thread = proposal.arguments["thread"]
        other = await expert.write("run_tools", thread=thread, calls=[{"name": "rm", "args": {}}])
        calls = [{"name": "send", "args": {"to": "bob"}}]
        edited = await expert.write("run_tools", thread=thread, calls=calls)
    assert (other.status, edited.status, ran) == ("refused", "ok" if sent else "refused", sent)


async def test_neither_a_reply_nor_another_user_approves(model):
    model.script(letters("ann"), "Sent.")
    async with run_expert(agent(model)) as expert:
        (proposal,) = (await expert.ask("Write")).proposals
        question = {"text": "?", "thread_id": proposal.arguments["thread"]}
        replied = await expert.send(Task(expert="old", instruction="yes", reply_to=question))
        expert.user = "bob"
        other = await expert.write("run_tools", **proposal.arguments)
    assert (replied.status, other.status, ran) == ("refused", "refused", [])


async def test_a_repeated_request_finds_its_tool_calls_done(model):
    model.script(letters("ann"), "Sent.", letters("ann"))
    task = Task(expert="old", instruction="Write", request_key="same")
    async with run_expert(agent(model)) as expert:
        await expert.apply((await expert.send(task)).proposals[0])
        assert ((await expert.send(task)).answer, ran) == ("Sent.", ["ann"])


async def test_a_runaway_agent_stops_at_the_tasks_budget(model):
    model.script(*[letters("ann") for _ in range(5)])
    async with run_expert(agent(model, allowed=())) as expert:
        result = await send_with(expert, Task(expert="old", instruction="Go"), max_model_calls=3)
    assert (result.status, result.usage.model_calls, len(model.requests)) == ("skipped", 3, 3)
