import math
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, ValidationError

from benchmarks.rollouts import Revision, simulate
from bulkheads import Call, Expert, Result, Task
from bulkheads.admin.rollouts.compatibility import incompatibilities
from bulkheads.admin.rollouts.differences import difference
from bulkheads.admin.rollouts.stages import on_candidate
from bulkheads.admin.rollouts.verdict import Tally, judge
from bulkheads.manifest import RolloutPlan
from bulkheads.revision import source_revision

PLAN = RolloutPlan()


@pytest.mark.parametrize("rollout", range(5))
def test_each_stage_has_its_share_of_10000_users_and_keeps_those_before(rollout):
    before = set()
    for stage, target in zip(PLAN.stages, (0, 5, 25, 50, 100), strict=True):
        moved = {n for n in range(1, 10_001) if on_candidate(str(rollout), n, stage)}
        assert abs(len(moved) / 100 - target) <= 0.1
        assert moved >= before
        before = moved


def test_at_most_2_percent_of_1000_equally_good_candidates_are_rolled_back():
    assert simulate(Revision(0.01), Revision(0.01))[None] >= 980


@pytest.mark.parametrize("candidate", [Revision(0.3), Revision(0.01, slowdown=5)])
def test_a_worse_candidate_is_always_rolled_back_at_its_first_live_stage(candidate):
    assert simulate(Revision(0.01), candidate, stages=(5, 25), rollouts=200) == {5: 200}


def calls(count, ms=100, errors=0):
    each = (Tally.of_call(ms * math.exp(n % 3 / 10), n < errors) for n in range(count))
    return sum(each, Tally())


@pytest.mark.parametrize(
    ("stable", "candidate", "outcome", "words"),
    [
        ({}, {}, "wait", "Too few"),
        ({"a": calls(5000)}, {"a": calls(49)}, "wait", "Too few"),
        ({"a": calls(49)}, {"a": calls(5000)}, "wait", "Too few"),
        ({"a": calls(50)}, {"b": calls(50)}, "wait", "Too few"),
        ({"a": calls(5000)}, {"a": calls(1, errors=1)}, "wait", "Too few"),
        ({"a": calls(50)}, {"a": calls(50, errors=3)}, "wait", "may be chance"),
        ({"a": calls(50)}, {"a": calls(50, ms=151)}, "wait", "may be chance"),
        ({"a": calls(50)}, {"a": calls(50)}, "pass", "1.0 times"),
        ({"a": calls(99, errors=50)}, {"a": calls(99, errors=50)}, "pass", "50 of 99"),
        ({"a": calls(500)}, {"a": calls(50, errors=50)}, "worse", "error rate is 100.0%"),
        ({"a": calls(20)}, {"a": calls(20, ms=500)}, "worse", "5.0 times"),
        # Its users happen to ask for the slow operation.
        (
            {"a": calls(500), "b": calls(20, ms=3000)},
            {"a": calls(20), "b": calls(500, ms=3000)},
            "pass",
            "1.0 times",
        ),
        (
            {"a": calls(5000), "b": calls(20)},
            {"a": calls(5000), "b": calls(20, errors=20)},
            "worse",
            "In b:",
        ),
    ],
)
def test_the_verdict(stable, candidate, outcome, words):
    verdict = judge(PLAN, stable, candidate)
    assert verdict.outcome == outcome
    assert words in verdict.reason


class Place(BaseModel):
    city: str


class FullPlace(Place):
    country: str


def card(name="send", scope="post:write", kind="write", **arguments):
    """The card of one operation. An argument is its type, or its type and default."""
    expert, defaults = Expert("post", "Sends parcels abroad."), ""
    types = {key: each[0] if isinstance(each, tuple) else each for key, each in arguments.items()}
    for key, each in arguments.items():
        defaults += f", {key}={each[1]!r}" if isinstance(each, tuple) else f", {key}"
    made = {}
    exec(f"async def {name}(call{defaults}):\n    'Send a parcel.'", made)
    made[name].__annotations__ = {"call": Call, **types}
    getattr(expert, kind)(scope=scope)(made[name])
    return expert.card


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ({}, {"name": "ship"}, "the operation send was removed"),
        ({}, {"to": str}, "send has a new required argument to"),
        ({"to": (str, "")}, {"to": str}, "send has a new required argument to"),
        ({"to": Place}, {"to": FullPlace}, "send has a new required argument to.country"),
        ({"to": list[Place]}, {"to": list[FullPlace]}, "required argument to.each.country"),
        ({"to": str}, {}, "send no longer takes the argument to"),
        ({}, {"scope": "post:admin"}, "send needs the scope post:admin"),
        ({"kind": "read"}, {}, "send was a read and is now a write"),
        ({"to": str}, {"to": int}, "fewer values for the argument to"),
        ({"to": str | None}, {"to": str}, "fewer values for the argument to"),
        ({"by": Literal["air", "sea"]}, {"by": Literal["air"]}, "fewer values for the argument by"),
        ({"kg": int}, {"kg": Annotated[int, Field(le=30)]}, "fewer values for the argument kg"),
        ({"to": Place}, {"to": Place | None, "note": (str, "")}, None),
        ({"kg": int, "by": Literal["air"]}, {"kg": float, "by": (str, "air")}, None),
    ],
)
def test_a_breaking_change_to_the_card_is_named(old, new, fault):
    found = incompatibilities(card(**old), card(**new), {"post:write", "post:admin"})
    assert [fault in each for each in found] == ([True] if fault else [])


def test_an_operation_may_not_become_a_job():
    stable, candidate = card(), card()
    candidate.operations[0].job = True
    (found,) = incompatibilities(stable, candidate, set())
    assert ("send is now a job" in found, incompatibilities(candidate, stable, set())) == (True, [])


def test_a_new_operation_needs_a_scope_that_the_manifest_grants():
    stable, candidate = card(), card()
    candidate.operations += card("seize", "post:admin").operations
    assert incompatibilities(stable, candidate, {"post:admin"}) == []
    assert "seize needs the scope post:admin" in incompatibilities(stable, candidate, set())[0]


def test_a_difference_names_fields_and_never_their_values():
    def differ(old, new, status="ok"):
        task = Task(expert="post", operation="track")
        return difference(task, Result.of(task, "ok", data=old), Result.of(task, status, data=new))

    assert differ({"city": "Oslo"}, {"city": "Oslo"}) is None
    assert differ({"city": "Oslo", "kg": 1}, {"city": "Bern", "kg": 1}) == "data.city"
    assert differ({"card_4411": 5}, {"card_4411": 6}) == "data"
    assert differ([1], None, "refused") == "status ok → refused"


@pytest.mark.parametrize("stages", [[], [5, 50], [50, 5, 100], [5, "shadow", 100], [0, 100]])
def test_stages_must_rise_to_everyone(stages):
    with pytest.raises(ValidationError, match="stages"):
        RolloutPlan(stages=stages)


def test_a_revision_follows_the_source_and_not_where_it_lies(tmp_path, monkeypatch):
    revisions = []
    for folder, source in [("a", "x = 1"), ("b", "x = 1"), ("c", "x = 2")]:
        (package := tmp_path / folder / "parcels").mkdir(parents=True)
        (package / "__init__.py").write_text(source)
        (package / ".swap").write_text(folder)
        monkeypatch.syspath_prepend(package.parent)
        revisions.append(source_revision("parcels"))
    assert revisions[0] == revisions[1] != revisions[2]
