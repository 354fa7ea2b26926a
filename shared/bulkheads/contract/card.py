"""How an expert describes itself to planners."""

from collections.abc import Collection
from typing import Any, Literal

from pydantic import BaseModel

GUIDANCE_CHARS = 1_200


class Operation(BaseModel):
    """One typed function of an expert."""

    name: str
    description: str
    kind: Literal["read", "write"]
    scope: str
    parameters: dict[str, Any]
    """The JSON schema of its arguments."""
    examples: list[str] = []
    verbs: list[str] = []
    """The offline planner chooses a write only when the request holds one of these."""
    job: bool = False
    """Whether it ends as `pending` at first, and runs in the background."""
    for_models: bool = False
    """Whether it is a tool that was written for a model, with no checks or words of its own."""


class WriteProbe(BaseModel):
    """How `bulkheads verify` can reach one write's `confirm`.

    It may name a user and their records, so it is served at `GET /probes` and never on the card.
    """

    arguments: dict[str, Any] = {}
    user: str | None = None
    instruction: str | None = None
    """For a wrapped graph: a request that leads to an approval."""


class Card(BaseModel):
    """What an expert serves at `GET /card`."""

    name: str
    description: str
    guidance: str = ""
    """A few lines for the planner on how to use its operations, up to `GUIDANCE_CHARS`."""
    policy: str = ""
    """The rules that its own model checks each write against."""
    revision: str = ""
    operations: list[Operation] = []
    examples: list[str] = []
    """Requests for the expert as a whole, beyond those of its operations."""
    instructions_only: bool = False
    """Whether planners must give it tasks in words, and not see its operations."""
    attachments: list[str] = []
    """The media types that its tasks may carry, from its manifest."""
    history: bool = False
    """Whether it remembers its own earlier tasks in a conversation, from its manifest."""
    sealed: bool = False
    shares_with: list[str] = []
    """These two are from the caller's own copy of the manifest."""

    def operation(self, name: str | None) -> Operation | None:
        return next((each for each in self.operations if each.name == name), None)

    def within(self, scopes: Collection[str]) -> "Card":
        """The same card with only the operations that these scopes open."""
        allowed = [each for each in self.operations if each.scope in scopes]
        return self.model_copy(update={"operations": allowed})
