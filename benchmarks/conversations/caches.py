"""The caches that keep a prefix only where it ends at a breakpoint, and charge for writing it.

The rules are those of each provider's guide to prompt caching. Here, nothing expires.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise

from benchmarks.conversations import prompts
from benchmarks.conversations.bill import CACHED_PRICE
from benchmarks.conversations.cases import Json
from benchmarks.conversations.prompts import Block
from bulkheads.contract.caps import compact

WRITE_PRICE = 1.25
_LOOKBACK = 20


@dataclass(frozen=True)
class Prompt:
    """A request's blocks, with the places of those at whose end the cache is written and read."""

    blocks: list[Block]
    writes: list[int]
    lookups: list[int]


Rule = Callable[[Json], Prompt]


def openai(request: Json) -> Prompt:
    """GPT-5.6 and later add a breakpoint at the last eligible message, and look back over those."""
    blocks = prompts.of_openai(request)
    marks = _marks(blocks)
    explicit = [*marks[:2], *marks[-50:]]
    if request.get("prompt_cache_options", {}).get("mode") == "explicit":
        return Prompt(blocks, marks[-4:], explicit)
    opening = next(n for n, each in enumerate(blocks) if each.kind not in ("tool", "system"))
    system = [n for n in range(opening) if blocks[n].kind == "system"][-1:]
    users = [n for n, each in enumerate(blocks) if each.kind == "user" and each.ends_message]
    results = [n for n in _positions(blocks) if blocks[n].kind == "result"]
    eligible = sorted([*system, *users, *results])
    lookups = [*explicit, *system, *eligible[-1 - _LOOKBACK :]]
    return Prompt(blocks, [*marks[-3:], *eligible[-1:]], lookups)


def anthropic(request: Json) -> Prompt:
    """It writes only at marks, and looks back from each over 20 positions, the mark included."""
    blocks = prompts.of_anthropic(request)
    return _looking_back(blocks, _positions(blocks))


def bedrock(request: Json) -> Prompt:
    """As Anthropic, but every block is a position."""
    blocks = prompts.of_bedrock(request)
    return _looking_back(blocks, list(range(len(blocks))))


def _looking_back(blocks: list[Block], positions: list[int]) -> Prompt:
    marks, lookups = _marks(blocks), []
    for mark in marks:
        lookups += [*(n for n in positions if n < mark), mark][-_LOOKBACK:]
    return Prompt(blocks, marks, lookups)


def _marks(blocks: list[Block]) -> list[int]:
    return [n for n, each in enumerate(blocks) if each.is_marked]


def _positions(blocks: list[Block]) -> list[int]:
    """Where each block ends, if a run of calls or of results counts as one."""
    pairs = enumerate(pairwise([*(each.kind for each in blocks), None]))
    return [n for n, (kind, after) in pairs if kind != after or kind not in ("call", "result")]


@dataclass(frozen=True)
class Charge:
    """Input tokens, by their price."""

    read: int = 0
    written: int = 0
    uncached: int = 0

    @property
    def billed(self) -> float:
        return CACHED_PRICE * self.read + WRITE_PRICE * self.written + self.uncached

    def __add__(self, other: "Charge") -> "Charge":
        return Charge(
            self.read + other.read, self.written + other.written, self.uncached + other.uncached
        )


class Cache:
    def __init__(self, shortest: int, count: Callable[[Block], int]) -> None:
        self._shortest, self._count = shortest, count
        self._entries: set[tuple[tuple[str, str], ...]] = set()

    def charge(self, prompt: Prompt) -> Charge:
        blocks = tuple((compact({b.kind: b.content}), b.call_id) for b in prompt.blocks)
        lengths = list(accumulate(map(self._count, prompt.blocks)))
        hits = [lengths[n] for n in prompt.lookups if blocks[: n + 1] in self._entries]
        writes = [n for n in prompt.writes if lengths[n] >= self._shortest]
        self._entries.update(blocks[: n + 1] for n in writes)
        read = max(hits, default=0)
        cached = max([read, *(lengths[n] for n in writes)])
        return Charge(read, cached - read, lengths[-1] - cached)
