"""How often a rollout's verdict is wrong, by seeded simulation: python benchmarks/rollouts.py

The verdict is the real one, asked after every call to the candidate, of the whole stage and of
the current minute. The calls are made up: three operations of very different latency, from many
users.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from bulkheads.admin.rollouts.stages import stage_name
from bulkheads.admin.rollouts.verdict import USER_GROUPS, Tally, judge, rests_on_one_user
from bulkheads.manifest import RolloutPlan, Stage

OPERATIONS = [("lookup", 15)] * 6 + [("search", 80)] * 3 + [("instructions", 2_000)]
"""Each with its typical milliseconds, as often as it is asked for."""
SPREAD = 0.6
"""Of the logarithm of latency: the 99th percentile is four times the median."""
CALLS_A_MINUTE = 600
PLAN = RolloutPlan()


@dataclass(frozen=True)
class Revision:
    error_rate: float
    slowdown: float = 1


class Samples:
    """The calls of a stage or of a minute: in all, and by group of users."""

    def __init__(self) -> None:
        self.whole, *self.groups = [
            (defaultdict(Tally), defaultdict(Tally)) for _ in range(1 + USER_GROUPS)
        ]

    def add(self, group: int, side: int, operation: str, call: Tally) -> None:
        for sides in (self.whole, self.groups[group]):
            sides[side][operation] += call

    def outcome(self) -> str:
        outcome = judge(PLAN, *self.whole).outcome
        doubt = outcome == "worse" and rests_on_one_user(PLAN, self.whole, self.groups)
        return "wait" if doubt else outcome


def run_stage(rng: random.Random, stage: Stage, revisions: Sequence[Revision], linger: int) -> bool:
    """Whether it passed. The operator promotes once `linger` times the fewest samples are in."""
    share = 0.5 if stage in ("shadow", 100) else stage / 100  # copies give each side every call
    whole, sampled = Samples(), 0
    for number in range(10**9):
        if number % CALLS_A_MINUTE == 0:
            minute = Samples() if number else whole
        side, (operation, typical) = int(rng.random() < share), rng.choice(OPERATIONS)
        revision = revisions[side]
        ms = typical * revision.slowdown * math.exp(rng.gauss(0, SPREAD))
        call = Tally.of_call(ms, rng.random() < revision.error_rate)
        group = rng.randrange(USER_GROUPS)
        for samples in {whole, minute}:
            samples.add(group, side, operation, call)
        if side:
            sampled += 1
            outcome = whole.outcome()
            if outcome == "worse" or (minute is not whole and minute.outcome() == "worse"):
                return False
            if outcome == "pass" and sampled >= linger * PLAN.min_samples:
                return True
    raise AssertionError("The stage never ended.")


def simulate(
    stable: Revision,
    candidate: Revision,
    *,
    stages: Sequence[Stage] = tuple(PLAN.stages),
    linger: int = 1,
    rollouts: int = 1000,
    seed: int = 0,
) -> Counter[Stage | None]:
    """How many rollouts were rolled back at each stage. Those under None reached everyone."""
    rng = random.Random(seed)
    return Counter(
        next((s for s in stages if not run_stage(rng, s, (stable, candidate), linger)), None)
        for _ in range(rollouts)
    )


def main() -> None:
    usual, live = Revision(0.01), {"stages": PLAN.stages[1:]}
    for name, stable, candidate, options in [
        ("equal, 1% errors", usual, usual, {}),
        ("equal, 10% errors", Revision(0.1), Revision(0.1), {}),
        ("equal, 1% errors, 3 times the samples", usual, usual, {"linger": 3}),
        ("fails 30%", usual, Revision(0.3), live),
        ("fails 10%", usual, Revision(0.1), live),
        ("5 times slower", usual, Revision(0.01, 5), live),
        ("2 times slower", usual, Revision(0.01, 2), live),
    ]:
        ends = simulate(stable, candidate, **options)
        where = [f"{ends[s]} at {stage_name(s)}" for s in PLAN.stages if ends[s]]
        print(f"{name}: {1000 - ends[None]} of 1,000 rolled back", *where, sep=", ", flush=True)


if __name__ == "__main__":
    main()
