"""The orchestrator's door, in this process, in front of a server that answers when it is let."""

import asyncio
import time
from contextlib import asynccontextmanager, suppress
from unittest import mock

import httpx
import pytest
from langgraph_sdk import Auth
from starlette.responses import JSONResponse

from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import Caller, user_token
from bulkheads.identity.verify import UserVerifier
from bulkheads.orchestrator.api.admission.rate import RequestRate
from bulkheads.orchestrator.api.admission.requests import Admission
from bulkheads.orchestrator.api.admission.token_bucket import Lag, Load, TokenBucket
from bulkheads.orchestrator.api.admission.workers import Workers
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.server.limits import RequestLimits
from bulkheads.storage.counters import Counters
from tests.fleets import eventually
from tests.system.promises.deeds import READ, fan_in

TYPED, IN_WORDS = {"input": {"tasks": [READ]}}, {"input": {"messages": ["Hello"]}}
QUIET = ("quiet", "work")


async def test_simultaneous_requests_each_get_a_number_of_their_own():
    class Overtaking(Counters):
        pauses = iter([0.02, 0.01, 0])

        async def add(self, *given, **how):
            await asyncio.sleep(next(self.pauses))
            return await super().add(*given, **how)

    rate = RequestRate(Overtaking())
    numbers = await asyncio.gather(*(rate.count("ann") for _ in range(3)))
    assert sorted(numbers) == [1, 2, 3]


def always(_):
    return True


class Server:
    def __init__(self, home, **given):
        settings = OrchestratorSettings.only(home=home, **given)
        self.keys, self.go, self.taken = Keyring(settings), asyncio.Event(), 0
        self.pace = TokenBucket(settings.busy_tasks_per_second, always)
        self.door = Admission(
            settings,
            RequestRate(Counters()),
            Workers(settings.max_runs_per_user),
            self.pace,
        )
        app = RequestLimits(self.serve, settings, UserVerifier(settings), self.door.admit)
        self.http = httpx.AsyncClient(
            transport=httpx.ASGITransport(app), base_url="http://127.0.0.1"
        )

    async def serve(self, scope, receive, send):
        self.taken += 1
        if scope["path"].endswith("/stream"):
            await self.go.wait()
        await JSONResponse({})(scope, receive, send)

    async def post(self, user, body, path="/runs/wait"):
        headers = {"Authorization": f"Bearer {user_token(self.keys, user, 'customer')}"}
        return await self.http.post(path, json=body, headers=headers)

    @asynccontextmanager
    async def holding(self, users, body, path="/runs/stream"):
        wanted = self.taken + len(users)
        held = asyncio.gather(*(self.post(user, body, path) for user in users))
        await eventually(lambda: self.taken == wanted, 10)
        yield
        self.go.set()
        await held


async def test_under_overload_it_answers_503_and_last_of_all_to_typed_tasks(tmp_path):
    server = Server(tmp_path, max_runs=4)
    async with server.holding("abc", IN_WORDS):
        refused = await server.post("d", IN_WORDS | {"metadata": TYPED["input"]})
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "2")
        async with server.holding("d", TYPED):
            assert (await server.post("e", TYPED)).status_code == 503
    assert (await server.post("e", IN_WORDS)).status_code == 200


async def test_a_user_at_their_share_can_still_cancel_and_others_can_still_ask(tmp_path):
    server = Server(tmp_path, max_runs_per_user=2)
    async with server.holding("aa", TYPED):
        assert (await server.post("a", TYPED)).status_code == 429
        assert (await server.post("a", {}, "/threads/t/runs/r/cancel")).status_code == 200
        assert (await server.post("b", TYPED)).status_code == 200
    assert (await server.post("a", [TYPED] * 3, "/runs/batch")).status_code == 413


async def test_ag_ui_shares_the_room_for_runs_and_its_typed_tasks_are_refused_last(tmp_path):
    server = Server(tmp_path, max_runs=4)
    async with server.holding("abc", IN_WORDS):
        assert (await server.post("d", IN_WORDS["input"], "/ag-ui")).status_code == 503
        typed = {"forwardedProps": TYPED["input"]}
        assert (await server.post("d", typed, "/ag-ui")).status_code == 200


async def test_a_decision_by_ag_ui_is_not_held_back_as_a_message_is(tmp_path):
    server = Server(tmp_path)
    with (
        mock.patch.object(server.pace, "charge", return_value=7),
        mock.patch("asyncio.sleep") as held,
    ):
        await server.post("a", {"resume": [{"interruptId": "i"}]}, "/ag-ui")
        assert held.call_args_list == []
        await server.post("a", {"resume": []}, "/ag-ui")
        assert held.call_args_list == [mock.call(7)]


@pytest.mark.parametrize(
    "path", ["/runs", "/threads/t/commands", "/ag-ui", "/mcp/", "/memory", "/audit"]
)
async def test_every_costly_route_counts_towards_the_rate(tmp_path, path):
    server = Server(tmp_path, requests_per_minute=1)
    answers = [await server.post("a", [], path) for _ in range(3)]  # the minute may turn once
    refused = next(each for each in answers if each.status_code == 429)
    assert 0 < int(refused.headers["Retry-After"]) <= 60


async def test_a_user_has_only_so_many_other_requests_open(tmp_path):
    server = Server(tmp_path, max_runs_per_user=1)
    async with server.holding("aaaa", {}, "/threads/t/stream"):
        assert (await server.post("a", {}, "/threads")).status_code == 429


async def test_messages_are_counted_in_any_form_and_other_formats_are_let_through(tmp_path):
    server = Server(tmp_path, max_messages=2)
    as_pairs = {"command": {"update": [["messages", ["Hello"] * 3]]}}
    assert (await server.post("a", as_pairs)).status_code == 413
    for kind, status in {"application/x-ndjson": 200, "application/json": 422}.items():
        answer = await server.http.post("/own", content="{}\n{}", headers={"Content-Type": kind})
        assert answer.status_code == status


async def test_a_requests_results_are_limited_in_all_and_charged_for(hat_shop, user):
    chain = [READ | {"id": "a"}, READ | {"after": ["a"]}]
    with mock.patch.object(hat_shop.pace, "charge", return_value=0) as charge:
        output = await hat_shop.chat(user).send(*fan_in(12, 0, size=200_000), *chain)
    assert ["cut" in each["data"] for each in output["results"]] == [False] * 10 + [True] * 2 + [
        False
    ] * 2
    assert sum(call.args[1] for call in charge.call_args_list) > 2_000_000 / 25_000


async def test_a_run_that_came_by_no_request_counts_too(tmp_path):
    door, note = Server(tmp_path, requests_per_minute=1).door, mock.Mock()
    with pytest.raises(Auth.exceptions.HTTPException, match="1 a minute"):
        await asyncio.gather(*(door.admit_run(Caller(user="a"), note) for _ in range(3)))
    note.assert_called_with("a", "too_many_requests")


async def test_a_user_who_is_far_ahead_of_their_pace_is_refused_while_another_is_about(tmp_path):
    server = Server(tmp_path, busy_tasks_per_second=0.6)
    long = {"input": {"messages": ["Hello"] * 1000}}
    assert (await server.post("busy", long)).status_code == 200
    server.pace.charge(QUIET, 0, time.monotonic())
    refused = await server.post("busy", long)
    assert (refused.status_code, int(refused.headers["Retry-After"]) > 60) == (429, True)


@pytest.mark.parametrize(("body", "waits"), [(TYPED, True), ({"command": {"resume": {}}}, False)])
async def test_a_busy_users_request_waits_its_turn_unless_it_is_a_decision(tmp_path, body, waits):
    server = Server(tmp_path, busy_tasks_per_second=0.6)
    await server.post("busy", TYPED)
    server.pace.charge(QUIET, 0, time.monotonic())
    with mock.patch("asyncio.sleep") as sleep:
        assert (await server.post("busy", body)).status_code == 200
    assert sleep.called is waits


async def test_a_busy_users_tasks_are_spread_out_too(hat_shop, user):
    pace = TokenBucket(1, always)
    pace.charge(QUIET, 0, time.monotonic())
    with (
        mock.patch.object(hat_shop.pace, "charge", pace.charge),
        mock.patch("asyncio.sleep") as sleep,
    ):
        await hat_shop.chat(user).send(*[READ] * 10)
    assert len([call for call in sleep.call_args_list if call.args[0] > 0]) >= 3


def test_a_busy_user_waits_only_while_a_quiet_one_is_about():
    pace, busy, quiet = TokenBucket(10, always), ("busy", "work"), ("quiet", "work")
    assert [pace.charge(busy, 50, now=0) for _ in range(10)] == [0] * 10
    assert pace.charge(quiet, 5, now=1) == 0
    assert pace.charge(busy, 300, now=1) == 4
    assert [pace.wait(busy, now) for now in (5, 17)] == [30, 0]


@pytest.mark.parametrize(("share", "is_slowed"), [(0.05, False), (0.3, False), (0.9, True)])
def test_a_busy_user_waits_only_while_the_process_is_short_of_time(share, is_slowed):
    now = start = time.monotonic()
    pace, waits = TokenBucket(10, Load(lambda: (now - start) * share).is_high), []
    for _ in range(50):
        now += 0.1
        pace.charge(QUIET, 0, now)
        waits.append(pace.charge(("busy", "work"), 9, now))
    assert any(waits) is is_slowed


def test_a_slowed_user_is_not_let_off_when_their_waiting_has_ended_the_shortage():
    pace, busy = TokenBucket(10, lambda now: now == 0), ("busy", "work")
    pace.charge(QUIET, 0, now=0)
    assert [pace.charge(busy, 70, now) for now in (0, 0, 1)] == [0, 2, 8]
    pace.charge(QUIET, 0, now=18)
    assert [pace.charge(busy, 70, now=18) for _ in range(3)] == [0] * 3


async def test_a_process_whose_loop_lags_is_short_of_time():
    lag = Lag()
    assert not lag.is_high(time.monotonic() - 5)  # as if the loop took that long to come round
    await asyncio.sleep(0)
    assert [lag.is_high(time.monotonic() + later) for later in (-1, 5)] == [True, False]


def test_a_run_holds_its_place_and_gives_it_up_however_it_ends():
    workers = Workers(share=1)
    with suppress(asyncio.CancelledError), workers.holding("ann") as first:
        with workers.holding("ann") as second, workers.holding("bob") as other:
            assert [first, second, other, workers.count()] == [True, False, True, 2]
        raise asyncio.CancelledError
    assert workers.count() == 0
