"""The verdict on given tallies, and on seeded simulations of whole rollouts."""

import math
import re

import pytest

from benchmarks.rollouts import LIVE, Judge, Revision, rolled_back, simulate, stopped_early
from bulkheads import Result, Usage
from bulkheads.admin.rollouts.tally import JUDGED, Sheet, Tally, tally_of
from bulkheads.admin.rollouts.verdict import decide
from bulkheads.manifest import RolloutPlan

USERS = range(10)


def calls(count, ms=100, status="ok", answer="x", op="a", users=USERS, **usage):
    result = Result(expert="x", status=status, answer=answer, usage=Usage(**usage))
    tallies = (tally_of(result, ms * math.exp(n % 3 / 10), 600) for n in range(count))
    return [(users[n % len(users)], op, tally) for n, tally in enumerate(tallies)]


def counted(count, users=USERS, **sums):
    return [(users[n % len(users)], "a", Tally(sums)) for n in range(count)]


def judged(count, users=USERS, **sums):
    return counted(count, users, calls=1, unlike=1, **{"read": 1} | sums)


def verdict(stable, candidate, pairs=(), **plan):
    sheet = Sheet()
    for side, samples in {"stable": stable, "candidate": candidate, JUDGED: pairs}.items():
        for user, operation, tally in samples:
            sheet.add(user, side, operation, tally)
    found = decide(RolloutPlan(**plan), sheet)
    return f"{found.outcome}: {found.reason}"


GOOD = calls(100)
CASES = {
    "nothing": ([], [], "wait: Too few"),
    "few on the candidate": (GOOD, calls(40), "wait: Too few"),
    "few on stable": (calls(40), GOOD, "wait: Too few"),
    "other operations": (GOOD, calls(50, op="b"), "wait: .* timed"),
    "one error": (GOOD, calls(1, status="failed"), "wait: Too few"),
    "some errors": (GOOD, calls(50) + calls(3, status="failed"), "wait: .* may be chance"),
    "a little slow": (GOOD, calls(50, ms=152), "wait: .* may be chance"),
    "the same": (GOOD, GOOD, "pass: .* 1.0 times"),
    "as bad": (*[calls(50) + calls(50, status="failed")] * 2, "pass: .* .50 of 100"),
    "errors": (GOOD, calls(50, status="failed"), "worse: .* error rate is 100.0%"),
    "slow": (calls(20), calls(20, ms=450), "worse: .* latency is 4.5 times"),
    "users who ask for the slow operation": (
        calls(500) + calls(20, ms=400, op="b"),
        calls(20) + calls(500, ms=400, op="b"),
        "pass: .* 1.0 times",
    ),
    "a rare operation": (
        calls(2000) + calls(20, op="b"),
        calls(2000) + calls(20, op="b", status="failed"),
        "worse: In b:",
    ),
    "refusals": (GOOD, calls(20, status="refused"), "worse: .* refusals is 100.0%"),
    "questions": (GOOD, calls(20, status="needs_input"), "worse: .* questions"),
    "empty answers": (GOOD, calls(20, answer=" "), "worse: .* empty answers"),
    "rejections": (GOOD, GOOD + counted(50, rejected=1), "worse: .* rejected proposals is 50"),
    "abandoned": (GOOD, counted(20, calls=1, abandoned=1), "worse: .* abandoned calls"),
    "a tail that leaves the mean alone": (
        calls(400),
        calls(350) + calls(50, ms=1000),
        "worse: .* very slow calls",
    ),
    "tokens, among calls that use none": (
        calls(900) + calls(20, op="b", input_tokens=500),
        calls(900) + calls(20, op="b", input_tokens=1500),
        "worse: The candidate's count of tokens per task is 3.0 times",
    ),
    "a dearer model": (
        calls(50, input_tokens=500, money=0.001),
        calls(50, input_tokens=500, money=0.01),
        "worse: .* cost per task is 10.0 times",
    ),
    "more tokens of a cheaper model": (
        calls(50, input_tokens=500, money=0.01),
        calls(50, input_tokens=1500, money=0.001),
        "pass",
    ),
    "a price that only the candidate has": (
        calls(50, input_tokens=500, money=0.001, estimated=True),
        calls(50, input_tokens=500, money=0.01),
        "pass",
    ),
    "more tokens, in the calls that have no exact price": (
        calls(100, input_tokens=500, money=0.01),
        calls(20, input_tokens=500, money=0.01)
        + calls(80, input_tokens=5000, money=0.01, estimated=True),
        "worse: .* count of tokens per task",
    ),
    "one user alone": (GOOD, calls(500, users=[0]), "wait: Too few users: 1 of the 3"),
    "one user's errors alone": (
        GOOD,
        calls(500, status="failed", users=[0]),
        "wait: .* perhaps for one user",
    ),
    "one user's errors among others": (
        GOOD,
        GOOD + calls(500, status="failed", users=[20]),
        "pass: .* One user fares far worse",
    ),
    "three users' errors": (GOOD, GOOD + calls(90, status="failed", users=[20, 21, 22]), "worse"),
    "one user's samples": (GOOD, calls(10) + calls(500, users=[20]), "wait: Too few samples"),
    "one user's flood of good calls": (
        GOOD,
        calls(50, status="refused") + calls(5000, users=[20]),
        "worse: .* refusals",
    ),
    "one user's flood of refusals on stable": (
        GOOD + calls(5000, status="refused", users=[20]),
        calls(50, status="refused") + calls(20),
        "worse: .* refusals",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_verdict(case):
    *sides, expected = CASES[case]
    assert re.match(expected, verdict(*sides))


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        (counted(5, calls=1), "pass"),  # every answer was the same on both
        (judged(20), "wait: Too few samples for the judge"),
        (judged(50), "pass"),
        (judged(50, won=1), "pass"),
        (judged(20, lost=1), "worse: .* lost 20, won 0"),
        (judged(30, lost=1) + judged(20, won=1), "wait: It looks worse"),
        (counted(900, calls=1) + judged(50, read=0), "wait: .* has read 0"),
        (judged(50) + judged(500, users=[20], lost=1), "pass"),
        (judged(30, lost=1) + judged(500, users=[20], won=1), "worse"),
    ],
)
def test_the_judges_part(pairs, expected):
    assert re.match(expected, verdict(GOOD, GOOD + calls(10, users=[20]), pairs))


def test_one_user_is_enough_where_the_manifest_says_so():
    own = calls(50, users=[0])
    assert verdict(own, own, min_users=1).startswith("pass")


# `python -m benchmarks.rollouts` runs 1,000 of each of these.


@pytest.mark.parametrize("judge", [None, Judge(has_ties=False, is_stubborn=True)])
def test_equally_good_candidates_are_hardly_ever_rolled_back(judge):
    ends = simulate(Revision(), judge=judge, rollouts=50)
    assert rolled_back(ends) <= 1
    assert ends["passed", 100] >= 47


@pytest.mark.parametrize("judge", [Judge(), Judge(has_ties=False)])
def test_those_that_are_worse_on_30_percent_of_answers_are_stopped_by_5_percent(judge):
    assert stopped_early(simulate(Revision(worse=0.3), judge=judge, rollouts=40)) >= 38


@pytest.mark.parametrize("candidate", [Revision(0.3), Revision(slowdown=5)])
def test_a_much_worse_candidate_is_always_rolled_back_at_its_first_live_stage(candidate):
    assert simulate(candidate, stages=LIVE, rollouts=30) == {("rolled back", 5): 30}
