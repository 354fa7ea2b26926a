"""The control for growth: a graph with none of the kit, as many steps, and the same state.

It replays a real turn's last state from a file. So what its process gains is the server's.
"""

import json
import os
from pathlib import Path
from typing import Annotated, Any, TypedDict

from fastapi import FastAPI
from langgraph.graph import START, StateGraph, add_messages
from langgraph_sdk import Auth

_RECORDED = Path(os.environ["RECORDED_TURN"]).read_text()


class State(TypedDict, total=False):
    messages: Annotated[list[Any], add_messages]
    turn: Any
    results: Any
    trace: Any
    cost: Any


async def step(state: State) -> Any:
    return {key: value for key, value in json.loads(_RECORDED).items() if key != "messages"}


async def answer(state: State) -> Any:
    return json.loads(_RECORDED)


builder = StateGraph(State)
builder.add_sequence([*((f"step_{n}", step) for n in range(4)), ("answer", answer)])
builder.add_edge(START, "step_0")
graph = builder.compile()

app = FastAPI()
auth = Auth()


@app.get("/health")
async def health() -> dict[str, str]:
    return {"revision": "control"}


@auth.authenticate
async def anyone() -> str:
    return "anyone"
