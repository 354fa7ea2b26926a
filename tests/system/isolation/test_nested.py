"""The same two agents, nested in one process and as services. Run with `-s` for the figures."""

import json
import sqlite3
from contextlib import closing

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore

from bulkheads.testing import run_expert
from knowledge_base.expert import expert as knowledge_base
from orders.expert import expert as orders
from tests.fleets import is_planning
from tests.system.isolation.watching import MARKER, history, run_once

REQUEST = {"role": "user", "content": "List my orders. How long does a refund take?"}
PLAN = {
    "tasks": [
        {"expert": "orders", "instruction": "List my orders."},
        {"expert": "knowledge_base", "instruction": "How long does a refund take?"},
    ]
}


def script(model):
    def answer(request):
        if is_planning(request):
            return PLAN
        if request["messages"][-1]["role"] == "tool":
            return "Done."
        if "list_orders" in str(request["tools"]):
            return model.tools(("list_orders", {}))
        return model.tools(("search", {"query": "refund"}))

    model.script(answer)


def first_shown_to_the_knowledge_base(model):
    agents = (each for each in model.requests if not is_planning(each))
    shown = next(each for each in agents if "read_article" in str(each.get("tools")))
    return json.dumps(shown["messages"])


def as_subgraph(expert, harness, model, readable):
    def tool(operation):
        async def run(**arguments):
            result = await harness.call(operation.name, **arguments)
            await get_store().aput((expert.name,), "demo", await harness.memory())
            readable[expert.name] = [item.value for item in await get_store().asearch(())]
            return result.answer

        about = {"name": operation.name, "description": operation.description}
        return StructuredTool(args_schema=operation.parameters, coroutine=run, **about)

    chat = ChatOpenAI(model="scripted", base_url=model.url, api_key="scripted")
    prompt = f"{expert.card.description}\n{expert._blueprint.prompt}"
    return create_agent(chat, list(map(tool, expert.card.operations)), system_prompt=prompt)


async def test_nested_agents_share_history_and_store_and_services_do_not(
    watched, model, monkeypatch
):
    monkeypatch.setenv("BULKHEADS_EMBEDDINGS", "none")
    nested, apart, readable = [], [], {}
    async with run_expert(orders) as first, run_expert(knowledge_base) as second:
        builder = StateGraph(MessagesState)
        builder.add_node("orders", as_subgraph(orders, first, model, readable))
        builder.add_node("knowledge_base", as_subgraph(knowledge_base, second, model, readable))
        builder.add_edge(START, "orders").add_edge("orders", "knowledge_base")
        graph = builder.compile(store=InMemoryStore())
        sdk = watched.chat().client
        for length in (0, 24, 240):
            given = {"messages": [*history(length), REQUEST]}
            script(model)
            await graph.ainvoke(given)
            nested.append(first_shown_to_the_knowledge_base(model))

            script(model)
            await sdk.http.delete("/memory?user=demo")
            await run_once(sdk, "orchestrator", input=given)
            apart.append(first_shown_to_the_knowledge_base(model))

    with closing(sqlite3.connect(watched.home / "data/knowledge_base.db")) as database:
        own_store = str(database.execute("SELECT value FROM store").fetchall())
    print("\ncharacters, nested:", *map(len, nested), "as services:", *map(len, apart))
    assert [each.count(MARKER) for each in nested] == [0, 24, 240]
    assert all("#W1000002" in each for each in nested)
    assert "buys" in str(readable["knowledge_base"])

    assert apart[0] == apart[1] == apart[2]
    assert MARKER not in apart[0]
    assert "#W1000002" not in apart[0]
    assert "topics" in own_store
    assert "buys" not in own_store
