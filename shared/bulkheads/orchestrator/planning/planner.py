"""What the graph asks of a planner. One uses a model, and the other works offline."""

from typing import Literal, Protocol

from bulkheads.contract.caps import OnText
from bulkheads.orchestrator.planning.schema import Plan
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.state import Json
from bulkheads.orchestrator.turn import Turn


class Planner(Protocol):
    name: Literal["model", "offline"]

    async def plan(self, run: Run, turn: Turn, stored: list[Json], on_text: OnText | None) -> Plan:
        """Plan the turn's request, or plan on. May raise `ModelError`, `BadPlan` or `Refused`."""

    async def translates(self, run: Run, language: str | None) -> bool:
        """Whether the answers of a turn in this language are translated."""

    async def translate(
        self, run: Run, turn: Turn, notes: str, effects: str, on_text: OnText | None
    ) -> str:
        """Return the notes in the user's language. The `effects` follow them as they are."""
