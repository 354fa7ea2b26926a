"""`bulkheads advise --agent`, and the system prompt's part in the bill."""

import sys
import textwrap

import pytest

from bulkheads import BulkheadsError
from bulkheads_tools.advisor.tools import estimate_tokens
from tests.unit.cost.test_advise import YES, advise, run

POLICY = "Refund only what was paid. " * 300
HEAD = """
import urllib.request
from dataclasses import dataclass
from langchain.agents import create_agent
from langchain.agents.middleware import *
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import SystemMessage
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

print("Starting")
URL, POLICY, NOTES = {url!r}, {policy!r}, {notes!r}
model = ChatOpenAI(model="m", base_url=URL, api_key="unused")

def note(_=None):
    open(NOTES, "w").close()

def by_order(order_id: str, runtime: ToolRuntime):
    note()

def by_nothing():
    note()

names = "get_order listOrders cancel_order search_articles get_article calculate"
tools = [tool(name, description="Does it.")(by_nothing) for name in names.split()]
tools += [tool("refund", description="Pays back.")(by_order)]
"""
GROUPS = {
    "order": ["get_order", "listOrders", "cancel_order", "refund"],
    "article": ["search_articles", "get_article"],
    "other": ["calculate"],
}
PLAIN = "agent = create_agent(model, tools, system_prompt=POLICY, checkpointer=InMemorySaver())"
NESTED = """
agent = StateGraph(MessagesState).add_node("inner", agent).add_edge(START, "inner").compile()
"""
BY_HAND = """
    class State(MessagesState):
        profile: str

    {kind} assistant(state):
        system = SystemMessage(POLICY + state["profile"])
        return {{"messages": [{call}([system, *state["messages"]])]}}

    builder = StateGraph(State).add_node("load", note).add_node(assistant)
    builder.add_node("tools", ToolNode(tools).with_fallbacks([RunnableLambda(note)]))
    builder.add_edge(START, "load").add_edge("load", "assistant").add_edge("tools", "assistant")
    agent = builder.add_conditional_edges("assistant", tools_condition).compile()
"""
DYNAMIC = """
    @dataclass
    class Context:
        rules: str = POLICY

    @dynamic_prompt
    def rules(request):
        {first}
        return request.runtime.context.rules

    early = before_agent(lambda *_: note(), name="Early")
    around = [early, ModelRetryMiddleware(max_retries=0), rules]
    agent = create_agent(model, tools, middleware=around, context_schema=Context)
"""


@pytest.fixture
def write(tmp_path, monkeypatch, model):
    """Writes `own_agent.py`. No test may run a tool or an early node, or send a request."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    head = HEAD.format(url=model.url, policy=POLICY, notes=str(tmp_path / "ran"))
    yield lambda code: (tmp_path / "own_agent.py").write_text(head + textwrap.dedent(code))
    sys.modules.pop("own_agent", None)
    assert ((tmp_path / "ran").exists(), model.requests) == (False, [])


@pytest.mark.parametrize(
    "code",
    [
        PLAIN,
        PLAIN + NESTED,
        BY_HAND.format(kind="def", call="model.bind_tools(tools).invoke"),
        BY_HAND.format(kind="async def", call="await model.bind_tools(tools).ainvoke"),
        DYNAMIC.format(first=""),
        "only_sync = wrap_model_call(lambda request, handler: handler(request), name='Own')\n"
        "agent = create_agent(model, tools, system_prompt=POLICY, middleware=[only_sync])",
    ],
)
def test_an_agents_tools_and_prompt_are_read_and_grouped(write, code):
    write(code)
    report = advise("--agent", "own_agent:agent", *YES)
    case, (orders, *_) = report["case"], report["groups"]
    assert {each["name"]: each["tools"] for each in report["groups"]} == GROUPS
    assert orders["writes"] == ["cancel_order", "refund"]
    assert "refund takes an id of “order”" in orders["reason"]
    assert (report["verdict"], case["experts"], case["tools"]["count"]) == ("split", 3, 7)
    assert case["prompt_tokens"] == estimate_tokens(POLICY)


def test_with_no_answers_and_no_terminal_it_advises_to_wait_and_shows_the_rest(write):
    write(PLAIN)
    shown = " ".join(run("--agent", "./own_agent.py:agent").stdout.split())
    for expected in ("Wait.", "--no-failures", "cancel_order!", "has 1,800 tokens", "█ 1.00×"):
        assert expected in shown


def test_it_proposes_no_more_experts_than_are_asked_for(write):
    write(PLAIN)
    two, one = (advise("--agent", "own_agent:agent", *YES, "--experts", n) for n in (2, 1))
    assert sum(len(each["tools"]) for each in two["groups"]) == 7
    assert (len(two["groups"]), two["verdict"], one["verdict"]) == (2, "split", "wait")


@pytest.mark.parametrize(
    ("code", "why"),
    [
        (DYNAMIC.format(first="urllib.request.urlopen(URL, b'{}')"), "use the network"),
        (DYNAMIC.format(first="tools[0].invoke({})"), "call the tool get_order"),
        (DYNAMIC.format(first="request.state['user']"), "ended without calling"),
        (BY_HAND.format(kind="def", call="state['model']"), "KeyError"),
        ("agent = create_agent(model, tools, middleware=[LLMToolSelectorMiddleware()])", "another"),
    ],
)
def test_a_prompt_that_cannot_be_read_without_running_something_is_asked_for(write, code, why):
    write(code)
    with pytest.raises(BulkheadsError, match=f"{why}.*--prompt"):
        advise("--agent", "own_agent:agent")
    assert advise("--agent", "own_agent:agent", "--prompt", 50)["case"]["prompt_tokens"] == 50


@pytest.mark.parametrize(
    ("code", "target", "fault"),
    [
        (PLAIN, "own_agent", "Write --agent MODULE:NAME"),
        (PLAIN, "absent.agent:agent", "no module 'absent.agent'"),
        (PLAIN, "absent.py:agent", "no file absent.py"),
        (PLAIN, "own_agent:graph", "has no 'graph'. Its compiled graphs are: agent"),
        (PLAIN, "own_agent:note", "is a function, not a compiled agent"),
        ("agent = StateGraph(MessagesState)", "own_agent:agent", "is not compiled"),
        ("agent = create_agent(model)", "own_agent:agent", "no ToolNode"),
        (
            "import absent",
            "own_agent:agent",
            "raised ModuleNotFoundError: No module named 'absent'",
        ),
        ("raise SystemExit('Set a key')", "own_agent:agent", "raised SystemExit: Set a key"),
    ],
)
def test_a_wrong_agent_is_named(write, code, target, fault):
    write(code)
    with pytest.raises(BulkheadsError, match=fault):
        advise("--agent", target)


def test_a_prompt_is_in_every_call_and_in_the_check_of_each_write(tmp_path):
    (tmp_path / "policy.md").write_text(POLICY)

    def bills(*flags):
        return advise(*YES, "--widths", "1:1", "--experts", 3, *flags)["bill"]

    given = "--prompt", tmp_path / "policy.md"
    none, reads, writes = bills(), bills(*given, "--writes", 0), bills(*given, "--writes", 1)
    more = {design: reads[design]["tokens"] - none[design]["tokens"] for design in none}
    assert list(more.values()) == [3600, 1200, 1800, 3600, 3000]
    assert reads["typed"]["billed"] < none["typed"]["billed"] + 0.1 * 1800 + 1
    assert (writes["one agent"], writes["typed"]["calls"]) == (reads["one agent"], 2)
    assert 600 + 2 * 60 < writes["typed"]["tokens"] - reads["typed"]["tokens"] < 1100
