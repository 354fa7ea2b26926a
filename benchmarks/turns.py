"""One request through one system, counted at the model's wire."""

import json
import uuid
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from benchmarks import workload
from benchmarks.fleet import checkpoints
from benchmarks.ideal import IdealModel, Way
from bulkheads.testing import ScriptedModel
from bulkheads_tools.advisor import bill as advisor
from bulkheads_tools.advisor.tools import measure_tools
from tests.fleets import Fleet, reply

OURS: dict[str, Way] = {
    "Bulkheads, typed": "typed",
    "Bulkheads, typed, combined": "combined",
    "Bulkheads, instructions": "instructions",
}
ADVISED = {"one agent": "one agent", "langgraph-supervisor": "supervisor"} | {
    name: name.removeprefix("Bulkheads, ") for name in OURS
}
"""The advisor's name for each system that it predicts."""


@dataclass(frozen=True)
class Cell:
    tools: int
    history: int
    width: int

    @property
    def needs(self) -> list[workload.Need]:
        return workload.NEEDS[: self.width]

    @property
    def messages(self) -> list[dict[str, str]]:
        asked = {"role": "user", "content": workload.request(self.needs)}
        return [*workload.history(self.history), asked]


@dataclass(frozen=True)
class Bill:
    calls: int
    tokens: int
    checkpoints: int


async def ask_peer(peer: Any, model: ScriptedModel, cell: Cell, seconds: float = 0) -> Bill:
    model.script(IdealModel(cell.needs, seconds=seconds))
    config = {"configurable": {"thread_id": str(uuid.uuid4())}}
    state = await peer.ainvoke({"messages": cell.messages}, config)
    # With `return_direct`, the tools' own messages are the answer.
    last = state["messages"][-cell.width if state["messages"][-1].type == "tool" else -1 :]
    _check_answer(" ".join(message.text for message in last), cell)
    return _bill(model, len(list(peer.checkpointer.list(config))))


async def ask_ours(fleet: Fleet, way: Way, model: ScriptedModel, cell: Cell) -> Bill:
    model.script(IdealModel(cell.needs, way))
    before = checkpoints(fleet)
    async with aclosing(fleet.chat(role=workload.ROLES[cell.tools])) as chat:
        output = await chat.say("", messages=cell.messages)
    _check_answer(reply(output), cell)
    if (billed := {key: output["cost"][key] for key in model.usage}) != model.usage:
        raise AssertionError(f"{cell}: `cost` says {billed}, and the model counted {model.usage}.")
    return _bill(model, checkpoints(fleet) - before)


def predict(system: str, cell: Cell, count: Callable[[str], int]) -> advisor.Bill:
    """The advisor's figure, from what a user would give it: the tools, and two sizes."""
    cards = workload.cards(cell.tools)
    case = advisor.Case(
        measure_tools([each.model_dump() for card in cards for each in card.operations]),
        experts=len(cards),
        history_tokens=count(json.dumps(workload.history(cell.history), separators=(",", ":"))),
        result_tokens=count(cell.needs[0].result),
    )
    return advisor.bill(ADVISED[system], case, {cell.width: 1})


def _bill(model: ScriptedModel, checkpoints: int) -> Bill:
    return Bill(model.usage["model_calls"], model.usage["input_tokens"], checkpoints)


def _check_answer(answer: str, cell: Cell) -> None:
    if lost := [need.id for need in cell.needs if need.result not in answer]:
        raise AssertionError(f"{cell}: the answer lacks {', '.join(lost)}. It is: {answer!r}")
