"""The experts' operations as LangChain tools, for an agent of your own.

Each expert's manifest must name the caller, with the scopes that the agent may use:

    [callers]
    assistant = ["orders:read", "orders:write"]

python examples/langchain_tools.py openai:MODEL USER "What are my orders?"
"""

import asyncio
import sys
from typing import Any

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import task
from langgraph.types import Command, interrupt

from bulkheads import Fleet, Result


def as_tool(fleet: Fleet, expert: str, operation: Any) -> StructuredTool:
    @task  # remembered across the interrupt, so that what is applied is what was shown
    async def send(arguments: dict) -> dict:
        return (await fleet.call(expert, operation.name, **arguments)).model_dump(mode="json")

    async def run(**arguments: Any) -> str:
        result = Result.model_validate(await send(arguments))
        for proposal in result.proposals:
            if interrupt(proposal.effect) is not True:
                return "The user declined."
            result = await fleet.apply(expert, proposal)
        return result.model_dump_json(include={"status", "answer", "data"})

    return StructuredTool(
        name=f"{expert}_{operation.name}",
        description=operation.description,
        args_schema=operation.parameters,
        coroutine=run,
    )


async def main(model: str, user: str, text: str) -> None:
    async with Fleet("assistant").acting_for(user) as fleet:
        cards = await fleet.cards()
        tools = [as_tool(fleet, card.name, each) for card in cards for each in card.operations]
        agent = create_agent(model, tools, checkpointer=InMemorySaver())

        config = {"configurable": {"thread_id": "mine"}}
        state = await agent.ainvoke({"messages": [("user", text)]}, config)
        while interrupts := state.get("__interrupt__"):
            answers = {each.id: input(f"{each.value} [y/N] ") == "y" for each in interrupts}
            state = await agent.ainvoke(Command(resume=answers), config)
    print(state["messages"][-1].text)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
