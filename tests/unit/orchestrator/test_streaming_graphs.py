"""Which words of a wrapped graph are streamed."""

import json
from functools import partial

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    PIIMiddleware,
    after_model,
    before_model,
    wrap_model_call,
)
from langchain.tools import tool
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command

from bulkheads import BulkheadsError, Expert, Orchestrator
from bulkheads.models.streaming import RETRACTION
from bulkheads.testing import run_orchestrator
from tests.fleets import reply
from tests.unit.orchestrator.listening import Listener, slowly, words

GO = words("desk")


def scripted(model, name="scripted"):
    return ChatOpenAI(model=name, base_url=model.url, api_key="unused")


def desk(graph, **options):
    expert = Expert("desk", "Helps with computers.")
    expert.wrap(graph, scope="desk", **options)
    return run_orchestrator(Orchestrator(), expert)


def censored(message):
    return AIMessage("No comment.", id=message.id) if "secret" in message.text else message


def check(state):
    return {"messages": [censored(state["messages"][-1])]}


@after_model
def check_after(state, runtime):
    return check(state)


@wrap_model_call
async def check_around(request, handler):
    return censored((await handler(request)).result[-1])


@before_model
def prepare(state, runtime):
    return None


def agent_with(*middleware):
    return partial(create_agent, middleware=middleware)


def inside(build):
    def outer(llm):
        return StateGraph(MessagesState).add_node("a", build(llm)).add_edge(START, "a").compile()

    return outer


def called_in_a_node(llm):
    agent = create_agent(llm)

    async def final(state):
        return check(await agent.ainvoke(state))

    return StateGraph(MessagesState).add_node(final).add_edge(START, "final").compile()


def two_steps(llm):
    async def draft(state):
        return {"messages": [await llm.ainvoke("Draft")]}

    async def model(state):
        return {"messages": [censored(await llm.ainvoke("Final"))]}

    return StateGraph(MessagesState).add_sequence([draft, model]).add_edge(START, "draft").compile()


def routed(llm, declared=True):
    async def route(state):
        await llm.ainvoke("Draft")
        return Command(goto="agent")

    graph = StateGraph(MessagesState).add_node(route, destinations=("agent", END) * declared)
    return graph.add_node("agent", create_agent(llm)).add_edge(START, "route").compile()


def beside_a_check(llm):
    """The check is on another branch, and runs after the agent."""
    graph = StateGraph(MessagesState).add_node("agent", create_agent(llm)).add_edge(START, "agent")
    graph.add_node(check).add_edge("agent", END).add_edge("check", END)
    graph.add_node("wait", lambda _: {}).add_edge(START, "wait").add_edge("wait", "check")
    return graph.compile()


def deferred_check(llm):
    """The check runs once everything else has ended, and no edge from the agent shows it."""
    graph = StateGraph(MessagesState).add_node("agent", create_agent(llm)).add_edge("agent", END)
    graph.add_node(check, defer=True).add_edge(START, "check").add_edge("check", END)
    graph.add_sequence([("look", lambda _: {}), ("tell", lambda _: {})]).add_edge("tell", END)
    return graph.add_conditional_edges(START, lambda _: "agent", ["agent", "look"]).compile()


def judged(llm):
    """An edge that declares no destinations sends a bad reply back."""

    def judge(state):
        return "check" if "secret" in state["messages"][-1].text else END

    graph = StateGraph(MessagesState).add_node(check).add_node("agent", create_agent(llm))
    graph.add_edge(START, "check").add_edge("check", "agent")
    return graph.add_conditional_edges("agent", judge).compile()


@pytest.mark.parametrize(
    ("build", "options", "streams"),
    [
        (create_agent, {}, True),
        (inside(inside(create_agent)), {}, True),
        (agent_with(HumanInTheLoopMiddleware({"pay": True}), prepare), {}, True),
        (agent_with(PIIMiddleware("credit_card")), {}, True),
        (agent_with(PIIMiddleware("credit_card", apply_to_output=True)), {}, False),
        (agent_with(check_after), {}, False),
        (agent_with(check_after), {"stream": ["model"]}, True),
        (agent_with(check_around), {}, False),
        (agent_with(PIIMiddleware("credit_card"), check_around), {}, False),
        (agent_with(check_around), {"stream": ["model"]}, True),
        (inside(agent_with(check_around)), {}, False),
        (called_in_a_node, {}, False),
        (called_in_a_node, {"stream": ["final"]}, True),
        (two_steps, {}, False),
        (two_steps, {"stream": ["model"]}, True),
        (routed, {}, True),
        (partial(routed, declared=False), {}, False),
        (partial(routed, declared=False), {"stream": ["agent"]}, True),
        (beside_a_check, {}, False),
        (deferred_check, {}, False),
        (judged, {}, False),
        (create_agent, {"stream": []}, False),
        (create_agent, {"to_reply": lambda _: "It works."}, False),
    ],
)
async def test_a_graphs_later_replies_stream_if_nothing_can_replace_them(
    model, build, options, streams
):
    model.script(lambda request: "A draft." if "Draft" in json.dumps(request) else "It works.")
    async with desk(build(scripted(model)), **options) as chat:
        first = Listener(chat)
        await chat.send(GO)
        second = Listener(chat)
        await chat.send(GO)
    assert first == ["It works."]
    assert second == (["It ", "works.", ""] if streams else ["It works."])


async def test_looking_for_a_guardrail_runs_no_hook_and_asks_no_model(model):
    calls = []

    @wrap_model_call
    async def count(request, handler):
        calls.append(request)
        return await handler(request)

    model.script(lambda _: "It works.")
    for middleware in ([], [count]):
        async with desk(create_agent(scripted(model), middleware=middleware)) as chat:
            Listener(chat)
            await chat.send(GO)
    assert (len(calls), len(model.requests)) == (1, 2)


async def test_trust_is_earned_by_each_model_and_lost_for_good(model):
    names = iter(["plain", "thinker", "thinker", "thinker", "plain"])

    @wrap_model_call
    async def choose(request, handler):
        return await handler(request.override(model=scripted(model, next(names))))

    agent, heard = create_agent(scripted(model), middleware=[choose]), []
    model.script("A b.", model.writing(slowly("A secret. ", "</think>A b.")), *["A b."] * 3)
    async with desk(agent, stream=["model"]) as chat:
        for _ in range(5):
            heard.append(Listener(chat))
            await chat.send(GO)
    assert heard == [*[["A b."]] * 4, ["A ", "b.", ""]]


async def test_words_that_a_named_node_replaces_after_all_are_not_kept(model):
    model.script("Fine.")
    async with desk(agent_with(check_around)(scripted(model)), stream=["model"]) as chat:
        await chat.send(GO)
        heard = Listener(chat)
        model.script(model.writing(heard.awaited("A secret", ".")))
        assert reply(await chat.send(GO)) == "No comment."
    assert heard.text == f"A secret.{RETRACTION}No comment."


async def test_a_preamble_stays_before_the_result_of_a_tool_that_ends_the_agent(model):
    @tool(return_direct=True)
    def restart() -> str:
        """Restart."""
        return "Restarted."

    model.script("Fine.")
    async with desk(create_agent(scripted(model), [restart])) as chat:
        await chat.send(GO)
        heard = Listener(chat)
        model.script(model.writing(heard.awaited("One moment."), then=model.tools(("restart", {}))))
        assert reply(await chat.send(GO)) == heard.text == "One moment.\n\nRestarted."


@pytest.mark.parametrize("is_heard", [True, False])
async def test_a_wrapped_agents_unusable_reply_is_no_answer_and_runs_nothing(model, is_heard):
    paid = []

    def pay(dollars: int) -> str:
        """Pay."""
        return paid.append(dollars)

    broken = model.writing(["Paying."], then=model.tools(("pay", {})))
    broken.message["tool_calls"][0]["function"]["arguments"] = '{"dollars": 1'
    llm = ChatOpenAI(model="scripted", base_url=model.url, api_key="unused")
    expert = Expert("desk", "Helps with computers.")
    expert.wrap(create_agent(llm, [pay]), scope="desk")
    async with run_orchestrator(Orchestrator(), expert) as chat:
        chat.on_text = [].append if is_heard else None
        for given, told in [
            (broken, "tool call could not be read."),
            ("", "the model gave no answer."),
            (model.ended("You get $", "length"), "cut off at its length limit."),
            ("<think>A secret</think>Hello.", "Hello."),
        ]:
            model.script(given)
            answer = reply(await chat.send(words("desk")))
            assert (answer.endswith(told), "secret" in answer, paid) == (True, False, [])


def test_a_node_that_the_graph_lacks_is_named(model):
    agent = create_agent(ChatOpenAI(model="scripted", base_url=model.url, api_key="unused"))
    with pytest.raises(BulkheadsError, match="none named 'agent'"):
        Expert("desk", "Helps with computers.").wrap(agent, scope="desk", stream=["agent"])
