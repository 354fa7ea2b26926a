"""Stages, revisions, and the changes to a card that would break its callers."""

from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, ValidationError

from bulkheads import Call, Expert
from bulkheads.admin.rollouts.compatibility import incompatibilities
from bulkheads.admin.rollouts.stages import on_candidate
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
