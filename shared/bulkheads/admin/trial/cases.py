"""A case for one expert, and what is wrong with how a revision answered it."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from bulkheads.admin.trial.operations import Operations
from bulkheads.admin.trial.phrases import Phrase, mentions
from bulkheads.contract import Proposal, Result
from bulkheads.identity.tokens import UserId

MOST_CASES = 500
MOST_NAMED = 10


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Write(_Strict):
    operation: str
    arguments: dict[str, Any] = {}


class Case(_Strict):
    id: str = Field(max_length=100)
    user: UserId | None = None
    """Whom its copies name; by default, the operator. No task really runs as this user."""
    role: str = "customer"
    operation: str | None = Field(default=None, max_length=200)
    arguments: dict[str, Any] = {}
    instruction: str | None = None
    then: list[Annotated[str, Field(min_length=1)]] = Field(default=[], max_length=20)
    """What the user says next. After a question, each is the reply to it."""
    writes: list[Write] | None = None
    """What must be proposed, and nothing else. Without it, anything may be."""
    tell: list[Phrase] = []
    never: list[Phrase] = []

    @model_validator(mode="after")
    def _is_typed_or_in_words(self) -> Self:
        if bool(self.operation) == bool(self.instruction):
            raise ValueError("a case needs either an `operation` or an `instruction`")
        return self


def misses(case: Case, results: list[Result], operations: Operations) -> set[str]:
    """The expectations that are not met, in words that hold nothing which the expert said."""
    shown = [each.answer for each in results]
    found = {f"did not tell {p!r}" for p in case.tell if not any(mentions(t, p) for t in shown)}
    found |= {f"told {p!r}" for p in case.never if any(mentions(text, p) for text in shown)}
    if case.writes is None:
        return found

    def keys(writes: list[Write]) -> Counter[tuple[str, str]]:
        expert = results[0].expert
        return Counter((w.operation, operations.key(expert, **w.model_dump())) for w in writes)

    wanted = keys(case.writes)
    made = keys([write for each in results for p in each.proposals for write in _writes(p)])
    found |= {f"did not propose {name} as expected" for name, _ in wanted - made}
    return found | {f"proposed another {name} than expected" for name, _ in made - wanted}


def listed(ids: list[str]) -> str:
    more = len(ids) - MOST_NAMED
    return ", ".join(ids[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def who_ran(throwaway: list[str]) -> str:
    """Tell the operator which cases did not run as their own user, if there are any."""
    if not throwaway:
        return ""
    return (
        "A wrapped graph or a job takes no copy, so these cases ran as a throwaway user who owns "
        f"nothing: {listed(throwaway)}."
    )


def _writes(proposal: Proposal) -> Iterator[Write]:
    """A wrapped graph's one proposal stands for its tool calls."""
    match proposal.operation, proposal.arguments:
        case "run_tools", {"calls": list(calls)}:
            yield from (Write(operation=each["name"], arguments=each["args"]) for each in calls)
        case operation, arguments:
            yield Write(operation=operation, arguments=arguments)
