"""Another team's `create_agent` deployment. It notes what happens to it in the file `NOTES`."""

import asyncio
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    wrap_model_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import interrupt
from langgraph_sdk import Auth
from pydantic import BaseModel

auth = Auth()


async def note(**event):
    def append():
        with Path(os.environ["NOTES"]).open("a") as file:
            print(json.dumps(event | {"bulkheads": "bulkheads" in sys.modules}), file=file)

    await asyncio.to_thread(append)


@auth.authenticate
async def authenticate(authorization: str | None):
    await note(authorization=authorization)
    if authorization != "Bearer trips-key":
        raise Auth.exceptions.HTTPException(401)
    return "the fleet"


def ask_city() -> str:
    """Ask where to."""
    return interrupt("Which city?")


async def book(city: str) -> str:
    """Book a trip."""
    await note(booked=city)
    return f"Booked {city}."


async def dawdle() -> str:
    """Take a long time."""
    await note(began=True)
    try:
        await asyncio.sleep(600)
    finally:
        await note(stopped=True)


graph = create_agent(
    "openai:scripted",
    tools=[ask_city, book, dawdle],
    middleware=[HumanInTheLoopMiddleware({"book": True})],
).with_config(metadata={"bulkheads_stream": ["model"]})


@wrap_model_call
async def hide_prices(request, handler):
    await handler(request)
    return AIMessage("Ask at the desk.")


guarded = create_agent("openai:scripted", middleware=[hide_prices])


class Fare(BaseModel):
    """What it costs."""

    euros: int


fares = create_agent("openai:scripted", response_format=ToolStrategy(Fare))


def offer(state):
    return {"messages": [("ai", "There are trains at 9 and 11.")]}


def choose(state):
    interrupt("Which one?")


menu = StateGraph(MessagesState).add_sequence([offer, choose]).set_entry_point("offer").compile()


@dataclass
class Letterhead:
    greeting: str = "Dear Kim."


def draft(state, runtime):
    return {"messages": [("ai", runtime.context.greeting)]}


def post(state):
    action = {"action": "post_letter", "args": {"street": "Elm", "to": "Kim"}}
    (response,) = interrupt([{"action_request": action, "config": {"allow_accept": True}}])
    return {"messages": [("ai", f"Your decision: {response['type']}.")]}


def graph_of(*nodes):
    builder = StateGraph(MessagesState, Letterhead)
    builder.add_sequence([(f"n{n}", node) for n, node in enumerate(nodes)])
    return builder.set_entry_point("n0").compile()


letters = graph_of(graph_of(draft, post))
silent = graph_of(lambda state: None)
hasty = create_agent("openai:scripted", middleware=[ModelCallLimitMiddleware(run_limit=0)])
