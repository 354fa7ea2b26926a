"""Cases that cannot go as copies run as nobody real, and leave nothing behind."""

import asyncio

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from sqlalchemy import func, select

from bulkheads import BulkheadsError, Call, Expert, Refused
from bulkheads.storage.tables import Exchange, JobRecord, PausedThread, Stored
from bulkheads_tools.cli.rollout_card import show
from bulkheads_tools.cli.terminal import out
from tests.fleets import eventually
from tests.unit.rollouts.tills import rolling

HOURS = {"id": "hours", "instruction": "Hours?", "tell": ["8"]}
THROWAWAY = "ran as a throwaway user who owns nothing"


def desk(users, hours="8", **options):
    """A wrapped graph that notes whom its one step runs as. Only Ann has a balance."""

    def step(state, config):
        users.append(user := config["configurable"]["user_id"])
        match state["messages"][-1].text:
            case "Ask":
                interrupt("Which depot?")
            case "Break":
                raise KeyError(user)
            case "Close my account" if user != "ann":
                raise Refused("You have no account.")
        balance = "$244" if user == "ann" else "nothing"
        return {"messages": [("ai", f"We open at {hours}. You have {balance}.")]}

    graph = StateGraph(MessagesState).add_node(step).add_edge(START, "step").compile()
    expert = Expert("till", "Answers.")
    expert.wrap(graph, scope="till:use", to_context=lambda c: c.memory.update(seen=1), **options)
    return expert


def counter(users, may_end=None):
    """An expert with a quick read and a job."""
    expert = Expert("till", "Counts.")

    @expert.read(scope="till:read")
    async def whoami(call: Call) -> str:
        """Name the user."""
        return call.user

    @expert.read(scope="till:read", job=True, examples=["Count the stock"])
    async def count(call: Call) -> str:
        """Count the stock."""
        users.append(call.user)
        call.memory["counted"] = True
        if may_end:
            await may_end.wait()
        return "There are 8."

    return expert


async def left_behind(rollout):
    memories = select(func.count()).select_from(Stored).filter_by(prefix="memory")
    others = [select(func.count()).select_from(t) for t in (PausedThread, JobRecord, Exchange)]
    async with rollout.stable.database.read() as db:
        return sum([await db.scalar(each) for each in (memories, *others)])


@pytest.mark.parametrize(
    ("user", "options", "manifest"),
    [("ann", {}, {"history": True}), ("ann", {"job": True}, {}), ("olga", {}, {"sealed": True})],
)
async def test_a_wrapped_graph_runs_as_a_new_user_each_time(user, options, manifest):
    users, cases = [], [HOURS | {"user": user}, {"id": "asks", "instruction": "Ask"}]
    async with rolling(*(desk(users, **options) for _ in range(2)), manifest=manifest) as rollout:
        started = await rollout.start(cases=cases)
        assert await left_behind(rollout) == 0
    assert len(set(users) - {"ann", "olga"}) == len(users) == 4
    with out.capture() as shown:
        show(started, as_json=False)
    assert f"{THROWAWAY}: hours, asks." in shown.get()


async def test_a_job_gets_a_throwaway_user_and_a_copy_keeps_its_own():
    users, quick = [], {"user": "ann", "operation": "whoami"}
    cases = [
        quick | {"id": "copy", "tell": ["ann"]},
        {"id": "job", "user": "ann", "operation": "count", "tell": ["8"]},
        quick | {"id": "later", "then": ["Count the stock"], "tell": ["8"]},
    ]
    async with rolling(counter(users), counter(users)) as rollout:
        trial = (await rollout.start(cases=cases))["trial"]
        assert await left_behind(rollout) == 0
    assert (trial["candidate"], trial["as_throwaway"]) == (3, ["job", "later"])
    assert len(set(users) - {"ann", "olga"}) == len(users) == 4


async def test_a_request_that_is_cancelled_leaves_no_job_running():
    users, never = [], asyncio.Event()
    async with rolling(counter(users, never), counter(users, never)) as rollout:
        starting = asyncio.create_task(rollout.start(cases=[{"id": "1", "operation": "count"}]))
        await eventually(lambda: users)
        starting.cancel()

        async def is_clean():
            return not (await left_behind(rollout) or rollout.stable.jobs)

        await eventually(is_clean, seconds=20)


async def test_a_worse_graph_is_still_refused_and_the_operator_is_told_as_whom():
    async with rolling(desk([], hours="9"), desk([])) as rollout:
        with pytest.raises(BulkheadsError, match=f"did not tell '8'.*{THROWAWAY}: hours"):
            await rollout.start(cases=[HOURS | {"user": "ann"}])


@pytest.mark.parametrize(
    "cases",
    [
        [HOURS, {"user": "ann", "instruction": "Balance?", "tell": ["244"]}],
        [HOURS, {"user": "ann", "instruction": "Balance?", "never": ["244"]}],
        [HOURS, {"user": "ann", "instruction": "Close my account"}],
        [{"instruction": "Balance?", "tell": ["244"]}],
    ],
)
async def test_a_case_that_checks_nothing_without_its_users_data_is_refused(cases):
    async with rolling(desk([]), desk([])) as rollout:
        with pytest.raises(BulkheadsError, match=f"check nothing.*data: own\\..*{THROWAWAY}"):
            await rollout.start(cases=[{"id": "own"} | each for each in cases])


async def test_a_candidate_that_breaks_where_stable_asks_back_does_worse():
    def step(state):
        raise KeyError

    graph = StateGraph(MessagesState).add_node(step).add_edge(START, "step").compile()
    (broken := Expert("till", "Answers.")).wrap(graph, scope="till:use")
    async with rolling(broken, desk([])) as rollout:
        with pytest.raises(BulkheadsError, match="ended as failed"):
            await rollout.start(cases=[{"id": "1", "instruction": "Ask"}])


async def test_the_failures_of_throwaway_users_open_no_real_users_breaker():
    limits = {"limits": {"breaker_failures": 2, "breaker_reset_seconds": 600}}
    async with rolling(desk([]), desk([]), manifest=limits) as rollout:
        with pytest.raises(BulkheadsError, match="answers none"):
            await rollout.start(cases=[{"id": str(n), "instruction": "Break"} for n in range(4)])
        output = await rollout.chat("ann").send({"expert": "till", "instruction": "Balance?"})
    assert "$244" in output["results"][0]["answer"]
