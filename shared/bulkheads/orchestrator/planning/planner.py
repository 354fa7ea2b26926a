"""What the graph asks of a planner. One uses a model, and the other works offline."""

from typing import Literal, Protocol

from bulkheads.contract.caps import OnText
from bulkheads.orchestrator.conversation.events import Planned
from bulkheads.orchestrator.run import Run


class Planner(Protocol):
    name: Literal["model", "offline"]
    reads_results: bool
    """Whether it can make something of a refusal, or of a user's objection."""

    async def plan(self, run: Run, on_text: OnText | None) -> Planned:
        """Plan the turn's request, or plan on. May raise `ModelError`, `BadPlan` or `Refused`."""

    async def translates(self, run: Run) -> bool:
        """Whether this turn's answers are translated."""

    async def translate(self, run: Run, notes: str, effects: str, on_text: OnText | None) -> str:
        """Return the notes in the user's language. The `effects` follow them as they are."""
