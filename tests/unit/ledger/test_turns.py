"""Finding a turn, its cause and its thumbs, with none of its words."""

import asyncio
import time
from datetime import datetime

import pytest

from bulkheads import BulkheadsError, Call, Expert, Orchestrator, Refused
from bulkheads.testing import run_orchestrator
from bulkheads_tools.cli import times
from tests.fleets import eventually, task

SECRET = "a-private-wish"


def desk(name, hanging=None):
    expert = Expert(name, "Does as it is told.")

    @expert.read(scope=f"{name}:use")
    async def do(call: Call, what: str) -> str:
        """Answer, refuse, crash or hang."""
        if what == "hang":
            hanging.set()
            await asyncio.Event().wait()
        if error := {"refuse": Refused(SECRET), "crash": KeyError(SECRET)}.get(what):
            raise error
        return SECRET

    @expert.write(scope=f"{name}:use")
    async def send(call: Call) -> None:
        """Hang once it is approved."""
        await call.confirm(SECRET)
        await do(call, "hang")

    return expert


def do(expert, what, **more):
    return task(expert, "do", what=what, **more)


@pytest.fixture(scope="module")
async def fleet():
    async with run_orchestrator(Orchestrator(), desk("post"), desk("post_box")) as chat:
        chat.ids, chat.threads, chat.operator = {}, {}, chat.chat("olga", "operator")
        for name, user, revision, tasks in [
            ("good", "mei_kovacs", "v1", [do("post", SECRET)]),
            ("refused", "mei_kovacs", "v1", [do("post_box", "refuse")]),
            ("crashed", "Mei%", "v22", [do("post_box", "x"), do("post", "crash")]),
            ("waits", "sam", "v22", [task("post", "send")]),
        ]:
            for expert in chat.experts.values():
                expert._service.settings.revision = revision
            output = await chat.chat(user).send(*tasks)
            chat.ids[name], chat.threads[name] = output["trace"]["id"], output["thread_id"]
        yield chat


async def found(fleet, **search):
    names = {id: name for name, id in fleet.ids.items()}
    turns = await fleet.operator.request("GET", "/ledger", params=search)
    return " ".join(names[turn["trace"]["id"]] for turn in turns)


@pytest.mark.parametrize(
    ("search", "names"),
    [
        ({}, "good refused crashed waits"),
        ({"limit": 1}, "waits"),
        ({"user": "mei_kovacs"}, "good refused"),
        ({"user": "mei"}, ""),
        ({"name": "Kovacs MEI"}, "good refused"),
        ({"name": "%"}, "crashed"),
        ({"expert": "post"}, "good crashed waits"),
        ({"revision": "v2"}, "crashed waits"),
        ({"expert": "post_box", "revision": "v1"}, "refused"),
        ({"revision": "post"}, ""),
        ({"status": "failed"}, "crashed"),
        ({"status": "refused"}, "refused"),
        ({"status": "needs_approval"}, "waits"),
        ({"until": 1}, ""),
        ({"since": 1e12}, ""),
    ],
)
async def test_turns_are_found_by_who_when_and_how(fleet, search, names):
    assert await found(fleet, **search) == names
    if "limit" not in search:
        summary = await fleet.operator.request("GET", "/ledger/summary", params=search)
        assert summary["turns"] == len(names.split())


async def test_one_id_finds_a_trace_or_a_conversation(fleet):
    trace, thread = fleet.ids["crashed"], fleet.threads["waits"]
    ids = [trace, f" {trace[:8].upper()} ", thread, trace[1:], "%"]
    assert [await found(fleet, id=id) for id in ids] == ["crashed", "crashed", "waits", "", ""]


async def test_only_operators_read_the_experts_names_the_refusals_and_the_models_health(fleet):
    names = await fleet.operator.request("GET", "/ledger/experts")
    assert names == ["post", "post_box", "orchestrator"]
    for path in ("/ledger/experts", "/ledger/turned-away", "/fleet/orchestrator"):
        with pytest.raises(BulkheadsError, match="403"):
            await fleet.request("GET", path)


async def test_a_failed_turn_has_the_kind_of_its_error_and_no_word_of_it(fleet):
    (turn,) = await fleet.operator.request("GET", f"/ledger?trace={fleet.ids['crashed'][:8]}")
    errors = {span["expert"]: span["error"] for span in turn["trace"]["spans"]}
    assert errors == {"post_box": None, "post": "KeyError"}
    assert SECRET not in str(await fleet.operator.request("GET", "/ledger"))
    with pytest.raises(BulkheadsError, match="status is one of"):
        await found(fleet, status="broken")


async def test_users_rate_only_their_own_turns_and_each_counts_once_by_revision(fleet):
    def rate(user, name, rating):
        return fleet.chat(user).request(
            "POST", f"/feedback/{fleet.ids[name]}", json={"rating": rating}
        )

    with pytest.raises(BulkheadsError, match="404"):
        await rate("sam", "good", "down")
    for rating in ("down", "down", "up"):
        await rate("mei_kovacs", "good", rating)
    await rate("Mei%", "crashed", "down")
    for rating in ("up", None):
        await rate("sam", "waits", rating)

    counts = await fleet.operator.request("GET", "/ledger/feedback")
    assert [tuple(each.values()) for each in counts] == [
        ("post", "v1", 1, 0),
        ("post", "v22", 0, 1),
        ("post_box", "v22", 0, 1),
    ]
    assert await found(fleet, feedback="down") == "crashed"
    (turn,) = await fleet.operator.request("GET", "/ledger?feedback=up")
    own = f"/feedback?thread={turn['thread_id']}"
    assert await fleet.chat("mei_kovacs").request("GET", own) == {fleet.ids["good"]: "up"}
    assert await fleet.chat("sam").request("GET", own) == {}
    with pytest.raises(BulkheadsError, match="403"):
        await fleet.chat("sam").request("GET", "/ledger/feedback")


async def test_an_errors_kind_outlasts_an_approval_and_never_reaches_the_user():
    async with run_orchestrator(Orchestrator(), desk("post"), role="operator") as chat:
        outputs = [await chat.send(do("post", "crash"), task("post", "send"))]
        outputs.append(await chat.decide("reject"))
        (turn,) = await chat.request("GET", "/ledger")
        thread = await chat._graph.aget_state({"configurable": {"thread_id": chat.thread}})
    assert {span["error"] for span in turn["trace"]["spans"]} == {"KeyError", None}
    assert "KeyError" not in str([outputs, chat.streamed, thread.values])


async def test_the_planners_failure_is_named_too(model):
    model.script(model.error(401))
    async with run_orchestrator(Orchestrator(), desk("post"), model=model, role="operator") as chat:
        await chat.say(SECRET)
        (turn,) = await chat.request("GET", "/ledger?status=failed")
    assert [span["error"] for span in turn["trace"]["spans"]] == ["ModelAuthenticationError"]


@pytest.mark.parametrize("is_write", [False, True])
async def test_a_call_that_its_client_gave_up_on_is_counted_with_the_rest_of_its_turn(is_write):
    hanging = asyncio.Event()
    async with run_orchestrator(Orchestrator(), desk("post", hanging), role="operator") as chat:
        if is_write:
            await chat.send(task("post", "send"))
        tasks = do("post", SECRET, id="a"), do("post", "hang", after=["a"])
        run = asyncio.create_task(chat.decide("approve") if is_write else chat.send(*tasks))
        await hanging.wait()
        run.cancel()
        (turn,) = await eventually(lambda: chat.request("GET", "/ledger?status=abandoned"), 20)
        (post,) = await chat.request("GET", "/fleet")
        metrics = chat._service._admin.metrics.scrape().decode()
    calls = [(span["operation"], span["status"]) for span in turn["trace"]["spans"]]
    first = ("send", "needs_approval") if is_write else ("do", "ok")
    assert calls == [first, (first[0], "abandoned")]
    assert [cause["code"] for cause in turn["causes"]] == ["abandoned"]
    assert (post["calls"], post["failures"]) == (2, 1)
    assert 'calls_total{expert="post",revision="",status="abandoned"} 1' in metrics
    assert SECRET not in str(turn)


@pytest.mark.parametrize(
    ("until", "first_left_out"),
    [
        ("2030-03-04 14:00", "2030-03-04 14:01"),
        ("2030-03-04 14:00+01:00", "2030-03-04 14:01+01:00"),
        ("2030-03-04 14:00:30", "2030-03-04 14:00:31"),
        ("2030-03-04", "2030-03-05"),
        ("9:30", "9:31"),
    ],
)
def test_until_includes_the_minute_second_or_day_that_it_names(until, first_left_out):
    assert times.end(until) == times.moment(first_left_out)


def test_times_are_read_as_people_type_them():
    today = datetime.now().replace(minute=0, second=0, microsecond=0)
    assert times.moment("9:30") == today.replace(hour=9, minute=30).timestamp()
    assert times.moment("14") == today.replace(hour=14).timestamp()
    assert times.moment("2030-03-04 14:00+01:00") == 1898859600
    assert time.time() - 7200 <= times.moment("2h") <= time.time() - 7200
    assert [times.seconds(each) for each in ("0", "90s", "1.5 H")] == [0, 90, 5400]
    for wrong in ("noon", "25:00", "-1h"):
        with pytest.raises(BulkheadsError, match="is no time"):
            times.moment(wrong)
