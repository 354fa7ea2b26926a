"""How often a rollout's verdict is wrong, by seeded simulation: python -m benchmarks.rollouts

The verdict is the real one, asked each second of the whole stage and of the current minute. The
calls are made up: three operations of very different latency, from users who differ in how much
they ask and how often they are refused.
"""

import itertools
import math
import random
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from benchmarks.targets import at_most
from bulkheads import Result, Usage
from bulkheads.admin.rollouts.judge import score
from bulkheads.admin.rollouts.learning import PLENTY, TAIL
from bulkheads.admin.rollouts.stages import on_candidate, stage_name
from bulkheads.admin.rollouts.tally import JUDGED, USER_GROUPS, Sheet, Tally, tally_of
from bulkheads.admin.rollouts.verdict import decide
from bulkheads.contract import Status
from bulkheads.manifest import RolloutPlan, Stage

OPERATIONS = [("lookup", 15)] * 6 + [("search", 80)] * 3 + [("instructions", 2_000)]
"""Each with its typical milliseconds, as often as it is asked for."""
SPREAD = 0.6
"""Of the logarithm of latency: the 99th percentile is four times the median."""
USERS = 400
CALLS_A_SECOND = 10
PLAN = RolloutPlan()
LIVE = tuple(PLAN.stages[1:])


@dataclass(frozen=True)
class Revision:
    error_rate: float = 0.01
    slowdown: float = 1
    stalls: float = 0
    """The share of calls that take twenty times as long."""
    refusals: float = 0
    """Beyond those that its users bring on themselves."""
    cost: float = 1
    worse: float = 0
    """The share of its answers in words that are worse than they would have been."""


@dataclass(frozen=True)
class Judge:
    """It is wrong one time in five, and reads every pair."""

    has_ties: bool = True
    """Whether equally good revisions give answers of equal worth. If not, a coin picks one."""
    is_stubborn: bool = False
    """Whether it makes the same mistake in both orders, so that asking twice is of no use."""

    def weigh(self, rng: random.Random, worse: float) -> Tally:
        choices = ["A", "B", "TIE"] if self.has_ties else ["A", "B"]
        truth = "A" if rng.random() < worse else "TIE" if self.has_ties else rng.choice(choices)
        wrong = [each for each in choices if each != truth]
        first, second = (rng.choice(wrong) if rng.random() < 0.2 else truth for _ in range(2))
        swapped = {"A": "B", "B": "A"}.get(first if self.is_stubborn else second, "TIE")
        return score(first, swapped).add({"calls": 1, "unlike": 1})


@cache
def result(status: Status, tokens: int) -> Result:
    return Result(expert="x", status=status, answer="x", usage=Usage(input_tokens=tokens))


class Rollout:
    def __init__(
        self, rng: random.Random, stable: Revision, candidate: Revision, judge: Judge | None
    ) -> None:
        self.rng, self.judge, self.id = rng, judge, str(rng.random())
        self.revisions = {"stable": stable, "candidate": candidate}
        self.refused = [rng.betavariate(0.5, 4.5) for _ in range(USERS)]  # a tenth, on average
        self.activity = list(itertools.accumulate(rng.lognormvariate(0, 1) for _ in range(USERS)))
        self.judged: list[tuple[int, Tally]] = []

    def run(self, stage: Stage, linger: int) -> str:
        """How the stage ends. The operator promotes once `linger` times the fewest calls are in."""
        whole, calls, is_moved = Sheet(), 0, cache(lambda n: on_candidate(self.id, n, stage))
        for user, tally in self.judged:
            whole.add(user % USER_GROUPS, JUDGED, "instructions", tally)
        for second in itertools.count():
            if second % 60 == 0:
                minute = Sheet() if second else None
            before, sheets = calls, [whole, minute] if minute else [whole]
            for user in self.rng.choices(range(USERS), cum_weights=self.activity, k=CALLS_A_SECOND):
                sides = ["candidate" if is_moved(user) else "stable"]
                sides = [*self.revisions] if stage in ("shadow", 100) else sides
                self.call(user, sides, sheets)
                calls += "candidate" in sides
            if calls > before:
                outcomes = [decide(PLAN, each).outcome for each in sheets]
                if "worse" in outcomes:
                    return "rolled back"
                if outcomes[0] == "pass" and calls >= linger * PLAN.min_samples:
                    return "passed"
                if calls >= PLENTY * PLAN.min_samples:
                    break
        return "held"

    def call(self, user: int, sides: list[str], sheets: list[Sheet]) -> None:
        rng, group = self.rng, user % USER_GROUPS
        operation, typical = OPERATIONS[-1] if self.judge else rng.choice(OPERATIONS)
        is_refused = rng.random() < self.refused[user]
        for side in sides:
            own = self.revisions[side]
            ms = typical * own.slowdown * math.exp(rng.gauss(0, SPREAD))
            ms *= 20 if rng.random() < own.stalls else 1
            tokens = round(own.cost * rng.lognormvariate(7, 0.5), -2) if typical > 1_000 else 0
            status: Status = "refused" if is_refused or rng.random() < own.refusals else "ok"
            status = "failed" if rng.random() < own.error_rate else status
            # At a live stage, the copy to stable shows which refusals are the user's own doing.
            copy = result("refused", 0) if is_refused and sides == ["candidate"] else None
            slow_ms = typical * TAIL * PLAN.max_slowdown
            tally = tally_of(result(status, int(tokens)), ms, slow_ms, copy)
            for sheet in sheets:
                sheet.add(group, side, operation, tally)
        if self.judge and "candidate" in sides and len(self.judged) < PLENTY * PLAN.min_samples:
            tally = self.judge.weigh(rng, self.revisions["candidate"].worse)
            self.judged.append((user, tally))
            sheets[0].add(group, JUDGED, operation, tally)


def simulate(
    candidate: Revision,
    stable: Revision = Revision(),
    *,
    judge: Judge | None = None,
    stages: Sequence[Stage] = tuple(PLAN.stages),
    linger: int = 1,
    rollouts: int = 1000,
) -> Counter[tuple[str, Stage]]:
    """How many were rolled back or held at each stage, and how many passed the last."""
    rng, ends = random.Random(0), Counter[tuple[str, Stage]]()
    for _ in range(rollouts):
        rollout = Rollout(rng, stable, candidate, judge)
        for stage in stages:
            if (end := rollout.run(stage, linger)) != "passed":
                break
        ends[end, stage] += 1
    return ends


def rolled_back(ends: Counter[tuple[str, Stage]]) -> int:
    return sum(count for (end, _), count in ends.items() if end == "rolled back")


def stopped_early(ends: Counter[tuple[str, Stage]]) -> int:
    """How many never got past 5%."""
    return sum(n for (end, stage), n in ends.items() if end != "passed" and stage in ("shadow", 5))


def show(name: str, ends: Counter[tuple[str, Stage]]) -> Counter[tuple[str, Stage]]:
    parts = [f"{count} {end} at {stage_name(stage)}" for (end, stage), count in ends.most_common()]
    print(f"{name}: {', '.join(parts)}", flush=True)
    return ends


def main() -> None:
    met = []
    for name, judge in {
        "a judge": Judge(),
        "a judge, and no ties": Judge(has_ties=False),
        "a stubborn judge, and no ties": Judge(has_ties=False, is_stubborn=True),
    }.items():
        ends = show(f"equal, {name}", simulate(Revision(), judge=judge))
        met.append(at_most("rolled back", rolled_back(ends) / 10, 2, "%"))
        for stages in (PLAN.stages, LIVE):
            ends = simulate(Revision(worse=0.3), judge=judge, stages=stages)
            show(f"worse on 30% from {stage_name(stages[0])}, {name}", ends)
            met.append(at_most("got past 5%", 100 - stopped_early(ends) / 10, 5, "%"))
    show("equal", simulate(Revision()))
    show("equal, 10% errors", simulate(Revision(0.1), Revision(0.1), rollouts=200))
    show("equal, 3 times the samples", simulate(Revision(), linger=3, rollouts=200))
    for name, candidate in {
        "fails 30%": Revision(0.3),
        "fails 10%": Revision(0.1),
        "refuses 30% more": Revision(refusals=0.3),
        "5 times slower": Revision(slowdown=5),
        "2 times slower": Revision(slowdown=2),
        "stalls in 10%": Revision(stalls=0.1),
        "costs 3 times as much": Revision(cost=3),
    }.items():
        show(name, simulate(candidate, stages=LIVE, rollouts=200))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
