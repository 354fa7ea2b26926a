"""The model calls of one request under each design, and the input tokens of each call.

A request of width w needs one tool call at each of w experts, and the model makes no mistake.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from bulkheads.errors import BulkheadsError
from bulkheads_tools.advisor.tools import Tools

ONE_AGENT = "one agent"

# Tokens, as JSON on the wire.
_FRAME = 24
"""An empty system message and an empty user message."""
_AGENT_RULES, _PLAN_RULES, _COMBINE_RULES = 15, 160, 38
_DESCRIPTION = 20
_QUESTION = 11
"""The part of a request that is for one expert."""
_ARGUMENT_NOTE = 14
_MESSAGE = 12
_TOOL_USE = 72
"""A tool call and the envelope of its result."""
_SMALL_TOOL = 38
"""A handoff, or `ask_user`."""
_MAX_SIGNATURES = 20
"""The orchestrator's default."""

_MOST_TOOLS = 1_000


@dataclass(frozen=True)
class Case:
    tools: Tools
    experts: int = 3
    history_tokens: int = 0
    result_tokens: int = 40

    @property
    def own_tools(self) -> float:
        """The tokens of one expert's share."""
        return self.tools.count * self.tools.schema_tokens / self.experts

    def opening(self, width: int) -> float:
        """What every call that sees the conversation carries."""
        return _FRAME + self.history_tokens + width * _QUESTION


@dataclass(frozen=True)
class Bill:
    calls: float
    tokens: int


def one_agent(case: Case, width: int) -> list[float]:
    first = case.opening(width) + _AGENT_RULES + case.experts * (_DESCRIPTION + case.own_tools)
    return [first, first + width * (_TOOL_USE + case.result_tokens)]


def supervisor(case: Case, width: int) -> list[float]:
    """One handoff at a time, and everyone reads all that was said before."""
    said = case.opening(width) + _AGENT_RULES
    routing = case.experts * (_DESCRIPTION + _SMALL_TOOL)
    calls = [said + routing]
    for _ in range(width):
        worker = said + _TOOL_USE + _DESCRIPTION + case.own_tools
        said += 2 * (_TOOL_USE + _MESSAGE) + _MESSAGE + case.result_tokens  # there, and back
        calls += [worker, worker + _TOOL_USE + case.result_tokens, said + routing]
    return calls


def typed(case: Case, width: int) -> list[float]:
    signatures = min(case.tools.count, _MAX_SIGNATURES) * case.tools.signature_tokens
    experts = case.experts * _DESCRIPTION + signatures + width * _ARGUMENT_NOTE
    return [case.opening(width) + _PLAN_RULES + experts]


def combined(case: Case, width: int) -> list[float]:
    return [*typed(case, width), _FRAME + _COMBINE_RULES + width * (_QUESTION + case.result_tokens)]


def instructions(case: Case, width: int) -> list[float]:
    first = _FRAME + _AGENT_RULES + _DESCRIPTION + _QUESTION + case.own_tools + _SMALL_TOOL
    return typed(case, width) + width * [first, first + _TOOL_USE + case.result_tokens]


DESIGNS: dict[str, Callable[[Case, int], list[float]]] = {
    ONE_AGENT: one_agent,
    "supervisor": supervisor,
    "typed": typed,
    "typed, combined": combined,
    "instructions": instructions,
}


def shares(weights: Mapping[int, float]) -> dict[int, float]:
    """Counts or percentages by width, as shares that sum to one."""
    kept = {width: weight for width, weight in sorted(weights.items()) if width and weight}
    if not kept:
        raise BulkheadsError("No request reached an expert, so there is no mix of widths.")
    return {width: weight / sum(kept.values()) for width, weight in kept.items()}


def bill(design: str, case: Case, mix: Mapping[int, float]) -> Bill:
    """The average request. `mix` is the share of requests by width."""
    calls = [(share, DESIGNS[design](case, width)) for width, share in mix.items()]
    return Bill(
        round(sum(share * len(each) for share, each in calls), 2),
        round(sum(share * sum(each) for share, each in calls)),
    )


def break_even(design: str, case: Case, mix: Mapping[int, float]) -> dict[str, int | None]:
    """Where a design takes fewer tokens than one agent; None if it never does.

    `up_to_width` is with these tools, and `from_tools` with this mix.
    """

    def cheaper(case: Case, mix: Mapping[int, float]) -> bool:
        return bill(design, case, mix).tokens < bill(ONE_AGENT, case, mix).tokens

    widths = (width for width in range(1, case.experts + 1) if cheaper(case, {width: 1}))
    counts = (
        count
        for count in range(case.experts, _MOST_TOOLS + 1)
        if cheaper(replace(case, tools=replace(case.tools, count=count)), mix)
    )
    return {"up_to_width": max(widths, default=None), "from_tools": next(counts, None)}
