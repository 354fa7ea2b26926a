"""What one request may hold, checked by real servers before they parse or store it."""

import asyncio
import json
import resource

import httpx
import pytest

from bulkheads.fleet.sdk import bearer
from tests.fleets import reply, statuses, task
from tests.system.isolation.watching import expert_token
from tests.system.promises import deeds

MB = 10**6
JSON = {"Content-Type": "application/json"}


@pytest.fixture
async def http(fleet):
    async with httpx.AsyncClient(base_url=fleet.urls()["orchestrator"], timeout=120) as client:
        yield client


@pytest.fixture
def signed_in(fleet, user):
    return JSON | bearer(fleet.token(user))


def serving(fleet, service):
    """The process that holds the service's memory. `langgraph dev` may be its parent."""
    process = fleet.processes()[service].handle()
    return max([process, *process.children(recursive=True)], key=lambda p: p.memory_info().rss)


def peak(process):
    with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))


async def empty_lists(megabytes):
    yield b'{"input": {"tasks": ['
    for _ in range(megabytes):
        yield b"[],[],[],[],[],[],  " * (MB // 20)
    yield b"[]]}}"


@pytest.mark.parametrize("service", ["orchestrator", "hats"])
async def test_a_huge_body_gets_413_and_takes_no_memory_whoever_sends_it(
    fleet, http, user, service
):
    token = (
        fleet.token(user)
        if service == "orchestrator"
        else expert_token(fleet, service, user, scopes=[])
    )
    url, process = f"{fleet.urls()[service]}/runs/stream", serving(fleet, service)
    await http.post(url, json={}, headers=bearer(token))
    before = peak(process)
    uncapped = process.rlimit(resource.RLIMIT_DATA)
    process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + 150 * MB, uncapped[1]))
    try:
        for megabytes in (24, 200):
            declared = {"Content-Length": str(megabytes * MB + 26)}
            for headers in ({}, bearer(token), declared, declared | bearer(token)):
                answer = await http.post(
                    url, content=empty_lists(megabytes), headers=headers | JSON
                )
                assert (answer.status_code, "bytes" in answer.json()["detail"]) == (413, True)
    finally:
        process.rlimit(resource.RLIMIT_DATA, uncapped)
    assert peak(process) - before < 50 * MB


async def test_a_body_of_a_million_tiny_values_is_not_parsed_either(http, signed_in):
    body = deeds.empty_lists(3)
    refused = await http.post("/runs/stream", content=body, headers=signed_in)
    assert (refused.status_code, "values" in refused.text) == (413, True)
    broken = body[:-9]  # a server that parsed it before sign-in would say so
    assert (await http.post("/runs/stream", content=broken, headers=JSON)).status_code == 401


@pytest.mark.parametrize("words", deeds.ODD_VALUES)
async def test_a_value_that_cannot_be_stored_is_refused_by_name(http, signed_in, words):
    thread = (await http.post("/threads", json={}, headers=signed_in)).json()["thread_id"]
    body = deeds.ODD_VALUES[words]
    as_state = body.replace(b'"input"', b'"values"')
    for path, content in {"runs/stream": body, "runs/wait": body, "state": as_state}.items():
        answer = await http.post(f"/threads/{thread}/{path}", content=content, headers=signed_in)
        assert answer.status_code in (413, 422)
        assert words in answer.json()["detail"]
    assert (await http.get(f"/threads/{thread}/runs", headers=signed_in)).json() == []


async def test_such_a_value_from_the_planner_or_an_expert_still_ends_in_a_reply(fleet, user, model):
    model.script(lambda _: {"tasks": [task("hats", "power", base=10**30, exponent=1)]})
    planned, computed, nested = await asyncio.gather(
        fleet.chat(user).say("A big one"),
        fleet.chat(user).send(task("hats", "power", base=10, exponent=30)),
        fleet.chat(user).send(task("hats", "nest", depth=252)),  # the wire takes it, a thread not
    )
    assert "could not make a valid plan" in reply(planned)
    assert "64 bits" in model.requests[1]["messages"][-1]["content"]
    assert reply(computed) == f"power: {10**30}"
    assert nested["results"][0]["data"]["cut"]


async def test_fifty_tasks_after_fifty_reads_are_refused_before_any_runs(fleet, user):
    output = await fleet.chat(user).send(*deeds.fan_in(50, 50))
    assert (set(statuses(output)), output["trace"]["spans"]) == ({"refused"}, [])
    assert "2,500 results, and the limit is 500" in reply(output)


async def test_inputs_are_limited_by_their_size_in_all(fleet, user):
    small = task("hats", "echo", after=["small"])
    tasks = [*deeds.fan_in(2, 10, size=100_000), task("hats", "echo", id="small"), small]
    too_much, within = await asyncio.gather(
        fleet.chat(user).send(*tasks), fleet.chat(user).send(*deeds.fan_in(3, 1, size=250_000))
    )
    assert statuses(too_much) == ["ok"] * 2 + ["refused"] * 10 + ["ok"] * 2
    assert "over the limit of 1,048,576 bytes" in reply(too_much)
    assert len(json.dumps(too_much)) < MB / 2
    assert within["results"][-1]["data"]["inputs"] == 3


async def test_a_rewritten_thread_runs_no_more_tasks_than_a_request_may(fleet, user):
    chat = fleet.chat(user)
    await chat.send(deeds.READ)
    tasks = {"tasks": [deeds.READ | {"id": str(n)} for n in range(101)]}
    made = await chat.client.threads.update_state(chat.thread, tasks, as_node="__start__")
    output = await chat.client.runs.wait(chat.thread, "orchestrator", checkpoint=made["checkpoint"])
    assert output["results"] == []
