"""The model calls of one request under each design, and the input tokens of each call.

A request of width w needs one tool call at each of w experts, and the model makes no mistake.
Traffic is steady, so the provider's cache holds whatever an earlier request began with.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile

from bulkheads.errors import BulkheadsError
from bulkheads_tools.advisor.tools import Tools

ONE_AGENT = "one agent"
SHORTEST_CACHED = 1_024
"""Providers cache no shorter prefix, in tokens."""

# Tokens, as JSON on the wire.
_FRAME = 24
"""An empty system message and an empty user message."""
_AGENT_RULES = 15
_PLAN_RULES, _WRITE_RULES = 410, 95
"""With the tool `plan` and the date. The second are sent only where an operation writes."""
_PLAN_USE, _TASK = 64, 47
"""A call of `plan` with the envelope of its result, and each task in it."""
_DESCRIPTION = 20
_QUESTION = 11
"""The part of a request that is for one expert."""
_ARGUMENT_NOTE = 14
_MESSAGE = 12
_TOOL_USE = 72
"""A tool call and the envelope of its result."""
_SMALL_TOOL = 38
"""A handoff, or `ask_user`."""
_CHECK_RULES, _CHECKED = 150, 120
"""What the check of a write is told beside the policy, and the write with what the user said."""
_MAX_SIGNATURES = 20
"""The orchestrator's default."""
_EXPLAINED = 5
"""How many operations of a shortlist have their arguments explained."""

_MOST_TOOLS = 1_000


@dataclass(frozen=True)
class Case:
    tools: Tools
    experts: int = 3
    history_tokens: int = 0
    result_tokens: int = 40
    cached_price: float = 0.1
    """What a cached token costs, as a share of the price of input."""
    prompt_tokens: int = 0
    """One agent's system prompt. Split, it is the experts' policies."""
    write_share: float = 0.2
    """The share of tasks that are writes."""

    @property
    def own_prompt(self) -> float:
        """The tokens of one expert's policy."""
        return self.prompt_tokens / self.experts

    @property
    def own_tools(self) -> float:
        """The tokens of one expert's share."""
        return self.tools.count * self.tools.schema_tokens / self.experts

    @property
    def conversation(self) -> float:
        """What every call that sees the conversation carries, before the new request."""
        return _FRAME + self.history_tokens


@dataclass(frozen=True)
class ModelCall:
    """Its input tokens: a prefix that an earlier call has sent too, and the rest."""

    repeated: float
    new: float
    times: float = 1
    """How often a request makes it, on average."""

    @property
    def tokens(self) -> float:
        return self.repeated + self.new

    def then(self, more: float) -> "ModelCall":
        """The same agent's next call."""
        return ModelCall(self.tokens, more)

    def billed(self, cached_price: float) -> float:
        return self.new + self.repeated * (cached_price if self.repeated >= SHORTEST_CACHED else 1)


@dataclass(frozen=True)
class Bill:
    calls: float
    tokens: int
    billed: int
    """The input as it is paid for with prompt caching, in tokens at the full price."""


def one_agent(case: Case, width: int) -> list[ModelCall]:
    fixed = _AGENT_RULES + case.prompt_tokens + case.experts * (_DESCRIPTION + case.own_tools)
    first = ModelCall(fixed + case.conversation, width * _QUESTION)
    return [first, first.then(width * (_TOOL_USE + case.result_tokens))]


def supervisor(case: Case, width: int) -> list[ModelCall]:
    """One handoff at a time, and everyone reads all that was said before."""
    before, said = _AGENT_RULES + case.conversation, width * _QUESTION
    there_and_back = 2 * (_TOOL_USE + _MESSAGE) + _MESSAGE + case.result_tokens
    calls = [ModelCall(before + case.experts * (_DESCRIPTION + _SMALL_TOOL), said)]
    for _ in range(width):
        worker = ModelCall(
            before + _DESCRIPTION + case.own_prompt + case.own_tools, said + _TOOL_USE
        )
        said += there_and_back
        calls += [
            worker,
            worker.then(_TOOL_USE + case.result_tokens),
            calls[-1].then(there_and_back),
        ]
    return calls


def _plan(case: Case, width: int) -> ModelCall:
    tools, request = case.tools, width * _QUESTION
    fixed = _PLAN_RULES + tools.may_write * _WRITE_RULES + case.experts * _DESCRIPTION
    fixed += case.prompt_tokens
    if tools.count <= _MAX_SIGNATURES:
        signatures = tools.count * (tools.signature_tokens + _ARGUMENT_NOTE)
        return ModelCall(fixed + signatures + case.conversation, request)
    # A request may change the shortlist, and then nothing after that is cached.
    shortlist = _MAX_SIGNATURES * tools.signature_tokens + _EXPLAINED * _ARGUMENT_NOTE
    return ModelCall(fixed, shortlist + case.conversation + request)


def _checks(case: Case, width: int) -> list[ModelCall]:
    """An expert that has a policy checks each write against it, and is offered its reads."""
    tools = case.tools
    if not (case.prompt_tokens and tools.may_write):
        return []
    reads = tools.count * tools.read_share * tools.signature_tokens / case.experts
    fixed = _FRAME + _CHECK_RULES + case.own_prompt + reads
    return [ModelCall(fixed, _CHECKED, width * case.write_share)]


def typed(case: Case, width: int) -> list[ModelCall]:
    return [_plan(case, width), *_checks(case, width)]


def combined(case: Case, width: int) -> list[ModelCall]:
    """The planner sees the results, and words the reply itself."""
    first = _plan(case, width)
    return [*typed(case, width), first.then(_PLAN_USE + width * (_TASK + case.result_tokens))]


def instructions(case: Case, width: int) -> list[ModelCall]:
    fixed = _FRAME + _AGENT_RULES + _DESCRIPTION + case.own_prompt + case.own_tools + _SMALL_TOOL
    first = ModelCall(fixed, _QUESTION)
    return typed(case, width) + width * [first, first.then(_TOOL_USE + case.result_tokens)]


DESIGNS: dict[str, Callable[[Case, int], list[ModelCall]]] = {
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
    calls = [
        (share * call.times, call)
        for width, share in mix.items()
        for call in DESIGNS[design](case, width)
    ]
    return Bill(
        round(sum(share for share, _ in calls), 2),
        round(sum(share * call.tokens for share, call in calls)),
        round(sum(share * call.billed(case.cached_price) for share, call in calls)),
    )


def break_even(design: str, case: Case, mix: Mapping[int, float]) -> dict[str, int | None]:
    """Where a design is billed less than one agent; None if it never is.

    `up_to_width` is with these tools, and `from_tools` with this mix.
    """

    def cheaper(case: Case, mix: Mapping[int, float]) -> bool:
        return bill(design, case, mix).billed < bill(ONE_AGENT, case, mix).billed

    widths = (width for width in range(1, case.experts + 1) if cheaper(case, {width: 1}))
    # From the top down, because the bills can cross again where a prompt is too short to cache.
    counts = takewhile(
        lambda count: cheaper(replace(case, tools=replace(case.tools, count=count)), mix),
        range(_MOST_TOOLS, case.experts - 1, -1),
    )
    return {"up_to_width": max(widths, default=None), "from_tools": min(counts, default=None)}
