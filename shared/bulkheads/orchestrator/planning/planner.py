"""What the graph asks of a planner. One uses a model, and the other works offline."""

from typing import Literal, Protocol

from langchain_core.messages import AnyMessage

from bulkheads.contract import Card
from bulkheads.orchestrator.planning.schema import Plan
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.turn import Turn


class Planner(Protocol):
    name: Literal["model", "offline"]

    async def plan(
        self, run: Run, turn: Turn, messages: list[AnyMessage], cards: list[Card]
    ) -> Plan:
        """Plan the last message. May raise `ModelError`, `BadPlan` or `Refused`."""

    async def reword(self, run: Run, turn: Turn, request: str, notes: str) -> str:
        """Return the reply to the user: the experts' notes, combined or translated if need be."""
