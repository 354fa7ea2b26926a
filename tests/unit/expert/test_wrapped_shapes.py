"""Graphs of common shapes, given to `wrap` as they are."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

import numpy as np
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ModelRetryMiddleware,
    ToolCallLimitMiddleware,
)
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel

from bulkheads import Expert, Orchestrator, Task
from bulkheads.testing import ScriptedModel, run_expert, run_orchestrator
from tests.envelopes import send_with
from tests.fleets import reply, statuses

tools = ScriptedModel.tools


class State(MessagesState):
    value: Any


def graph_of(*nodes, state=State, **options):
    builder = StateGraph(state, **options).add_sequence([(f"n{n}", f) for n, f in enumerate(nodes)])
    return builder.add_edge(START, "n0").compile()


def wrap(graph, **options):
    expert = Expert("old", "Does what it always did.")
    expert.wrap(graph, scope="old:use", **options)
    return expert


def said(text):
    return {"messages": [AIMessage(text)]}


def chat_model(model, **options):
    return ChatOpenAI(model="m", base_url=model.url, api_key="unused", max_retries=0, **options)


async def ask(graph, **options):
    async with run_expert(wrap(graph, **options)) as expert:
        return await expert.ask("My request")


@pytest.mark.parametrize("value", [np.int64(3), threading.Lock(), 2**70, iter([])])
async def test_a_graph_that_does_not_pause_may_hold_any_value(value):
    inner = graph_of(lambda _: {"value": value})
    graph = graph_of(inner, lambda state: said(str(state["value"] is value)))
    assert (await ask(graph)).answer == "True"


async def test_numpy_values_outlast_a_pause_on_another_replica(tmp_path):
    def total(state):
        interrupt({"question": "Go on?", "rows": state["value"]["rows"]})
        return said(repr(state["value"]["rows"] + 1))

    old = wrap(graph_of(lambda _: {"value": {"rows": np.int64(3)}}, total))
    url = f"sqlite:///{tmp_path}/old.db"
    async with run_expert(old, database_url=url) as expert:
        asked = await expert.ask("Count")
    async with run_expert(old, database_url=url) as expert:
        done = await expert.reply(asked, "yes")
    assert (asked.answer, done.answer) == ("Go on?\nrows: 3", "np.int64(4)")


@pytest.mark.parametrize(
    ("value", "strict", "named"), [(threading.Lock(), "", "lock"), (np.int64(3), "true", "int64")]
)
async def test_a_value_that_cannot_be_stored_is_named(caplog, monkeypatch, value, strict, named):
    monkeypatch.setenv("LANGGRAPH_STRICT_MSGPACK", strict)
    result = await ask(graph_of(lambda _: {"value": value}, lambda _: interrupt("Go on?")))
    (line,) = [each for each in caplog.text.splitlines() if "Error: The graph cannot pause" in each]
    assert (result.status, named in line) == ("failed", True)


async def test_a_whole_state_is_told_without_its_input_whatever_it_holds():
    class Table:
        def __str__(self):
            return "2 rows"

    class Sums(TypedDict):
        question: str
        mean: Any
        table: Any

    graph = graph_of(lambda _: {"mean": np.float32(2.5), "table": Table()}, state=Sums)
    result = await ask(graph, to_input=lambda call, text: {"question": text})
    assert result.answer == "mean: 2.5, table: 2 rows"
    assert result.data == {"question": "My request", "mean": 2.5, "table": "2 rows"}


@dataclass
class Greeting:
    words: str = "Hello."


class Checked(BaseModel):
    words: str = "Hello."


@dataclass
class Required:
    words: str


@pytest.mark.parametrize("is_inner", [False, True])
@pytest.mark.parametrize(
    ("schema", "answer"), [(Greeting, "Hello."), (Checked, "Hello."), (Required, "No context.")]
)
async def test_a_context_has_its_defaults(schema, answer, is_inner):
    def greet(state, runtime):
        return said(runtime.context.words if runtime.context else "No context.")

    graph = graph_of(greet, context_schema=schema)
    assert (await ask(graph_of(graph) if is_inner else graph)).answer == answer


MAIL = {"to": "kim", "about": {"subject": "Tea", "cc": "bo"}}
LINES = "Send mail\n- To: kim\n- About:\n  - Subject: Tea\n  - Cc: bo"


def inbox(*allowed, as_list=True, before=()):
    config = {f"allow_{each}": each in allowed for each in ("accept", "edit", "respond", "ignore")}
    request = {"action_request": {"action": "send_mail", "args": MAIL}, "config": config}
    request["description"] = "Send?"

    def review(state):
        (response,) = interrupt([request] if as_list else request)
        given = response["args"]
        return said(f"{response['type']} {given['args']['to'] if type(given) is dict else given}")

    return graph_of(*before, review)


@pytest.mark.parametrize("as_list", [True, False])
@pytest.mark.parametrize(
    ("allowed", "to", "answer"),
    [
        (["accept", "edit"], "kim", "accept kim"),
        (["accept", "edit"], "lee", "edit lee"),
        (["edit"], "kim", "edit kim"),
        (["accept"], "lee", "The agent does not let you edit send_mail in this way."),
    ],
)
async def test_agent_inboxs_format_is_an_approval(allowed, to, answer, as_list):
    async with run_expert(wrap(inbox(*allowed, as_list=as_list))) as expert:
        (proposal,) = (await expert.ask("Mail Kim")).proposals
        calls = [{"name": "send_mail", "args": MAIL | {"to": to}}]
        result = await expert.write("run_tools", **proposal.arguments | {"calls": calls})
    assert (proposal.effect, result.answer) == (f"Send?\n\n{LINES}", answer)


@pytest.mark.parametrize(
    ("allowed", "options", "answer"),
    [
        ("respond", {}, "response Later"),
        ("ignore", {}, "ignore None"),
        ("accept", {"to_resume": lambda _, words: [{"type": "own", "args": words}]}, "own Later"),
    ],
)
async def test_it_is_a_question_if_nothing_is_to_approve_or_its_author_reads_the_reply(
    allowed, options, answer
):
    async with run_expert(wrap(inbox(allowed), **options)) as expert:
        asked = await expert.ask("Mail Kim")
        assert (asked.status, "{" in asked.answer) == ("needs_input", False)
        assert (await expert.reply(asked, "Later")).answer == answer


def backwards(value):
    if isinstance(value, list):
        return [backwards(each) for each in value]
    return {k: backwards(value[k]) for k in reversed(value)} if isinstance(value, dict) else value


@pytest.mark.parametrize("to", ["kim", "lee"])
async def test_an_approval_holds_in_any_order_of_its_keys(to):
    async with run_expert(wrap(inbox("accept", "edit"))) as expert:
        (first,) = (await expert.ask("Mail Kim")).proposals
        calls = [{"name": "send_mail", "args": MAIL | {"to": to}}]
        (shown,) = (await expert.call("run_tools", **first.arguments | {"calls": calls})).proposals
        shown.arguments = backwards(shown.arguments)
        assert (await expert.apply(shown)).status == "ok"


def write_draft(state):
    return said("Dear Kim.")


def ask_twice(state):
    interrupt("Send this?")
    interrupt("Today?")


@pytest.mark.parametrize("is_inner", [False, True])
async def test_a_draft_is_shown_once_with_its_question(is_inner):
    graph = graph_of(write_draft, ask_twice)
    async with run_expert(wrap(graph_of(graph) if is_inner else graph)) as expert:
        first = await expert.ask("Write to Kim")
        second = await expert.reply(first, "yes")
        last = await expert.reply(second, "yes")
    answers = [each.answer for each in (first, second, last)]
    assert answers == ["Dear Kim.\n\nSend this?", "Today?", "Done."]


async def test_a_draft_is_shown_with_its_approval_but_never_past_to_reply():
    graph = inbox("accept", before=[write_draft])
    assert (await ask(graph)).answer == f"Dear Kim.\n\nSend?\n\n{LINES}"
    assert (await ask(graph, to_reply=lambda _: "Sent.")).answer == f"Send?\n\n{LINES}"


async def test_a_question_with_fields_is_asked_and_answered_without_json():
    class Table(BaseModel):
        day: Literal["Monday", "Friday"]
        head_count: int
        ages: list[int] = []

    graph = graph_of(lambda _: said(str(interrupt("Which table?", response_schema=Table))))
    async with run_expert(wrap(graph)) as expert:
        again = await expert.reply(await expert.ask("Book"), "day: Sunday; head count: 2")
        done = await expert.reply(again, "Day: Friday\nhead count: 2; ages: 40, 7")
    hint = "day: one of Monday, Friday; head count: a whole number; ages: a list with commas"
    assert again.answer == f"Which table?\nPlease answer with “{hint}”."
    assert done.answer == "day='Friday' head_count=2 ages=[40, 7]"


@pytest.mark.parametrize(
    ("added", "status", "answer"),
    [
        ([], "failed", "old could not finish because it came to no answer."),
        ([SystemMessage("Be brief.")], "failed", "old could not finish because it came to no"),
        ([HumanMessage("Try again.")], "failed", "old could not finish because it came to no"),
        ([HumanMessage("It is 4.", name="worker")], "ok", "It is 4."),
    ],
)
async def test_only_words_for_the_user_are_an_answer(added, status, answer):
    result = await ask(graph_of(lambda _: {"messages": added}))
    assert (result.status, result.answer[: len(answer)]) == (status, answer)


@pytest.mark.parametrize(
    "last", ["Hello.", {"content": "Hello."}, {"role": "bot", "content": "Hello."}]
)
async def test_messages_need_not_be_langchains(last):
    graph = graph_of(lambda _: {"messages": [last]}, state=TypedDict("Own", {"messages": list}))
    assert (await ask(graph)).answer == "Hello."


class Brew(BaseModel):
    """How to brew it."""

    minutes: int


@pytest.mark.parametrize(
    ("strategy", "scripted"),
    [
        (ToolStrategy(Brew), tools(("Brew", {"minutes": 3}))),
        (ProviderStrategy(Brew), {"minutes": 3}),
    ],
)
async def test_a_structured_response_is_told_in_lines(model, strategy, scripted):
    model.script(scripted)
    result = await ask(create_agent(chat_model(model), response_format=strategy))
    assert (result.answer, result.data, result.laid_out) == ("- Minutes: 3", {"minutes": 3}, True)


@tool(return_direct=True)
def weigh(grams: int) -> dict:
    """Weigh tea."""
    return {"grams": grams}


async def test_a_tools_own_answer_comes_without_langchains_notes_to_the_model(model):
    model.script(tools(("weigh", {"grams": 1})), tools(("weigh", {"grams": "many"})))
    review = HumanInTheLoopMiddleware({"weigh": True}, description_prefix="Look")
    async with run_expert(wrap(create_agent(chat_model(model), [weigh], middleware=[review]))) as e:
        (proposal,) = (await e.ask("Weigh")).proposals
        calls = [{"name": "weigh", "args": {"grams": 2}}]
        edited = await e.write("run_tools", **proposal.arguments | {"calls": calls})
    assert (proposal.effect, edited.answer) == ("Weigh\n- Grams: 1", "- Grams: 2")
    wrong = await ask(create_agent(chat_model(model), [weigh]))
    assert (wrong.status, "fix" in wrong.answer) == ("failed", False)


@tool
def look() -> str:
    """Look."""
    return "Nothing."


@pytest.mark.parametrize(
    ("middleware", "then", "error"),
    [
        (ModelCallLimitMiddleware(run_limit=1), "", "OutOfSteps"),
        (
            ToolCallLimitMiddleware(run_limit=1, exit_behavior="end"),
            tools(("look", {})),
            "OutOfSteps",
        ),
        (ModelRetryMiddleware(max_retries=0), ScriptedModel.error(500), "ModelAPIError"),
    ],
)
async def test_an_agent_that_langchain_has_stopped_has_failed(model, middleware, then, error):
    model.script(tools(("look", {})), then)
    result = await ask(create_agent(chat_model(model), [look], middleware=[middleware]))
    assert (result.status, result.error) == ("failed", error)


@pytest.mark.parametrize("ending", [lambda _: said("Nothing found."), ask_twice])
async def test_a_spent_budget_is_told_though_the_graph_hides_it(model, ending):
    def search(state):
        with suppress(Exception):
            while True:
                chat_model(model).invoke("More")

    model.script(lambda _: "A note.")
    async with run_expert(wrap(graph_of(search, ending))) as expert:
        result = await send_with(expert, Task(expert="old", instruction="Go"), max_model_calls=2)
    assert (result.status, len(model.requests)) == ("skipped", 2)


def breaking_off():
    yield "Do not "
    raise ConnectionError


@pytest.mark.parametrize(
    ("options", "status"), [({}, "failed"), ({"require_finish_signal": False}, "ok")]
)
async def test_a_stream_that_breaks_off_is_no_answer(model, options, status):
    async def copy_words(state):
        return said((await chat_model(model, **options).ainvoke("Go")).text)

    model.script(model.writing(breaking_off()))
    async with run_orchestrator(Orchestrator(), wrap(graph_of(copy_words), stream=["n0"])) as chat:
        chat.on_text = lambda _: None
        output = await chat.send({"expert": "old", "instruction": "Go"})
    assert (statuses(output), "broke off" in reply(output)) == ([status], status == "failed")
