"""A plain `create_agent` deployment and a server on a2a-sdk, each joined by one manifest."""

import asyncio
import json
import uuid

import pytest

from bulkheads import Orchestrator
from bulkheads.fleet.foreign import agent
from bulkheads.fleet.sdk import connect
from bulkheads.testing import ScriptedModel, run_orchestrator
from bulkheads_tools.local.process import stop
from tests.fleets import DEFAULTS, eventually, pending, reply, statuses, task
from tests.system.teams.conftest import KEYS
from tests.unit.orchestrator.listening import Listener, slowly

tools = ScriptedModel.tools


def ask(expert, instruction, **more):
    return {"expert": expert, "instruction": instruction, **more}


def echo(request):
    return request["messages"][-1]["content"]


@pytest.fixture
def chat(fleet):
    return fleet.chat(uuid.uuid4().hex)


async def waiting_threads(trips):
    async with connect(trips.url, KEYS["TRIPS_KEY"]) as client:
        return await client.threads.search(limit=100)


async def test_each_answers_one_message_under_only_its_own_credential(
    fleet, chat, model, trips, weather
):
    model.script("Take the train.")
    tasks = ask("trips", "To Oslo?"), ask("weather", "Oslo"), ask("polled", "Rome")
    output = await chat.send(*tasks, ask("weather", "hello"), messages=[("user", "A secret")])
    answers = ["Take the train.", "Sunny in Oslo.", "Sunny in Rome.", "Hello."]
    assert [each["answer"] for each in output["results"]] == answers
    assert [each["content"] for each in model.requests[0]["messages"]] == ["To Oslo?"]
    assert set(trips.noted("authorization")) == {"Bearer trips-key"}
    assert set(weather.noted("authorization")) == {"Bearer weather-key"}
    assert set(trips.noted("bulkheads") + weather.noted("bulkheads")) == {False}
    assert {span["expert"] for span in output["trace"]["spans"]} == {"trips", "weather", "polled"}
    holders = [n for n, p in fleet.processes().items() if KEYS.keys() & p.handle().environ().keys()]
    assert holders == ["orchestrator"]


async def test_a_role_with_no_scope_is_not_let_through(fleet, weather):
    assert statuses(await fleet.chat(role="guest").send(ask("weather", "Oslo"))) == ["denied"]
    assert weather.noted("text") == []


@pytest.mark.parametrize(
    ("expert", "answer"),
    [("trips", "Oslo"), ("weather", "Sunny in Oslo."), ("polled", "Sunny in Oslo.")],
)
async def test_its_question_is_resumed_and_only_by_its_own_user(fleet, chat, model, expert, answer):
    model.script(tools(("ask_city", {})), echo)
    asked = await chat.send(ask(expert, "forecast"))
    assert (reply(asked), asked["active_expert"]) == ("Which city?", expert)

    bob = fleet.chat("bob")
    await bob.send(task("travel", "question"))
    place = (await chat.client.threads.get_state(chat.thread))["values"]["last_event"]
    forged = {"last_event": place, "active_expert": expert}
    await bob.client.threads.update_state(bob.thread, forged, as_node="answer")
    assert [each["expert"] for each in (await bob.say("Paris"))["results"]] == ["travel"]

    assert reply(await chat.say("Oslo")) == answer


async def test_its_review_is_an_approval_that_can_be_edited_and_declined(chat, model, trips):
    model.script(tools(("book", {"city": "Oslo"})), tools(("book", {"city": "Rome"})), echo)
    (action,) = pending(await chat.send(ask("trips", "Book two")))
    assert (action["description"], trips.noted("booked")) == ("Book\n- City: Oslo", [])
    (action,) = pending(await chat.decide("approve"))
    assert action["description"].endswith("Already done:\n\nBook\n- City: Oslo")
    edited = action["args"] | {"calls": [{"name": "book", "args": {"city": "Bern"}}]}
    done = await chat.decide({"type": "edit", "edited_action": {"args": edited}})
    assert statuses(done) == ["ok"]
    assert trips.noted("booked") == ["Oslo", "Bern"]

    model.script(tools(("book", {"city": "Riga"})))
    (action,) = pending(await chat.send(ask("trips", "Book another")))
    thread = json.loads(action["args"]["thread"])[0]
    assert thread in str(await waiting_threads(trips))
    assert statuses(await chat.decide("reject")) == ["rejected"]

    async def is_gone():
        return thread not in str(await waiting_threads(trips))

    await eventually(is_gone)
    assert trips.noted("booked") == ["Oslo", "Bern"]


async def test_a_write_that_breaks_off_is_unknown_until_an_operator_closes_it(
    fleet, chat, model, trips
):
    model.script(tools(("book", {"city": "Oslo"})), ScriptedModel.error(400))
    await chat.send(ask("trips", "Book it"))
    waiting = (await chat.client.threads.get_state(chat.thread))["checkpoint"]
    assert statuses(await chat.decide("approve")) == ["unknown"]
    if DEFAULTS["runtime"] != "aegra":  # which itself refuses to resume a thread that moved on
        again = {"checkpoint": waiting, "command": {"resume": {"decisions": [{"type": "approve"}]}}}
        output = await chat.client.runs.wait(chat.thread, "orchestrator", **again)
        assert statuses(output) == ["unknown"]
        calls = [span["status"] for span in output["trace"]["spans"] if span["expert"] == "trips"]
        assert calls == ["needs_approval"]  # the replay sent no copy
    operator = fleet.chat("olga", "operator")
    listed = await operator.request("GET", "/unknown-writes")
    (write,), unreachable = listed["writes"], listed["unreachable"]
    await operator.request("POST", f"/unknown-writes/trips/{write['key']}", json={"made": True})
    assert unreachable == []
    assert "earlier change was made" in reply(await chat.send(task("travel", "hear")))


async def test_what_it_says_in_other_ways_is_passed_on(trips, weather, model, monkeypatch):
    for variable, key in KEYS.items():
        monkeypatch.setenv(variable, key)
    manifests = {name: trips.manifest | {"graph": name} for name in ("fares", "menu")}
    model.script(tools(("Fare", {"euros": 90})))
    async with run_orchestrator(Orchestrator(), manifests=manifests | {"w": weather.manifest}) as c:
        assert reply(await c.send(ask("w", "mumble"))) == "Dry.\nWarm."
        assert reply(await c.send(ask("fares", "To Oslo?"))) == "- Euros: 90"
        asked = await c.send(ask("menu", "To Oslo?"))
        assert reply(asked) == "There are trains at 9 and 11.\n\nWhich one?"
        assert reply(await c.say("At 9")) == "Done."


async def test_it_is_read_as_a_wrapped_graph_is(trips, model, monkeypatch):
    def breaking_off():
        yield "Do not "
        raise ConnectionError

    monkeypatch.setenv("TRIPS_KEY", KEYS["TRIPS_KEY"])
    names = ("letters", "silent", "hasty", "agent")
    manifests = {name: trips.manifest | {"graph": name} for name in names}
    model.script(model.ended("Do not", "length"), model.writing(breaking_off()))
    async with run_orchestrator(Orchestrator(), manifests=manifests) as chat:
        (action,) = pending(await chat.send(ask("letters", "Write to Kim")))
        assert action["description"] == "Dear Kim.\n\nPost letter\n- Street: Elm\n- To: Kim"
        assert reply(await chat.decide("approve")) == "Your decision: accept."
        chat.on_text = lambda _: None
        for name, why in [
            ("silent", "no answer"),
            ("hasty", "own limit"),
            ("agent", "cut off"),
            ("agent", "broke off"),
        ]:
            output = await chat.send(ask(name, "Go"))
            assert (statuses(output), why in reply(output)) == (["failed"], True)


async def test_by_default_a_user_can_neither_call_nor_edit_its_tools(trips, model, monkeypatch):
    monkeypatch.setenv("TRIPS_KEY", KEYS["TRIPS_KEY"])
    manifest = {key: value for key, value in trips.manifest.items() if key != "user_tasks"}
    model.script(tools(("book", {"city": "Oslo"})), echo)
    async with run_orchestrator(Orchestrator(), manifests={"trips": manifest}) as chat:
        (action,) = pending(await chat.send(ask("trips", "Book it")))
        edited = action["args"] | {"calls": [{"name": "book", "args": {"city": "Bern"}}]}
        typed = await chat.chat().send(task("trips", "run_tools", **edited))
        assert statuses(typed) == ["denied"]
        again = await chat.decide({"type": "edit", "edited_action": {"args": edited}})
        assert pending(again) == [action]
        assert statuses(await chat.decide("approve")) == ["ok"]
    assert trips.noted("booked") == ["Oslo"]


async def test_a_stream_that_passes_the_cap_does_not_cost_the_answer(trips, model, monkeypatch):
    monkeypatch.setenv("TRIPS_KEY", KEYS["TRIPS_KEY"])
    monkeypatch.setattr(agent, "_REPLY_BYTES", 10_000)
    manifests = {"trips": trips.manifest | {"limits": {"data_bytes": 1024}}}
    model.script(model.writing(["far "] * 100))
    async with run_orchestrator(Orchestrator(), manifests=manifests) as chat:
        chat.on_text = lambda _: None
        assert reply(await chat.send(ask("trips", "How far?"))).split() == ["far"] * 100


async def test_its_answer_is_streamed_and_its_progress_and_errors_are_not(fleet, model):
    model.script("Hello.", model.writing(["Take ", "the ", "train."]))
    await fleet.chat(on_text=lambda *_: None).send(ask("trips", "Hi"))  # this one comes whole
    for expert, pieces in [
        ("trips", ["Take ", "the ", "train."]),
        ("weather", ["Sunny ", "in Oslo."]),
    ]:
        seen = []
        await fleet.chat(on_text=lambda text, _, seen=seen: seen.append(text)).send(
            ask(expert, "Oslo")
        )
        assert list(filter(None, seen)) == pieces
    assert reply(await fleet.chat().send(ask("weather", "break"))) == "weather ran into a problem."


@pytest.mark.parametrize(
    ("graph", "replies", "told"),
    [
        ("guarded", ["It is $90.", "It is $90."], "Ask at the desk."),
        (
            "agent",
            ["Hm.</think>Hello.", "Hello there.", "Use a <think> tag."],
            "Use a <think> tag.",
        ),
    ],
)
async def test_words_that_it_may_withdraw_are_not_streamed(
    trips, model, monkeypatch, graph, replies, told
):
    monkeypatch.setenv("TRIPS_KEY", KEYS["TRIPS_KEY"])
    model.script(*(model.writing(slowly(each[:4], each[4:])) for each in replies))
    manifests = {"trips": trips.manifest | {"graph": graph}}
    async with run_orchestrator(Orchestrator(), manifests=manifests) as chat:
        heard = Listener(chat)
        for _ in replies:
            await chat.send(ask("trips", "Oslo"))
    assert (len(heard), heard[-1]) == (len(replies), told)


@pytest.mark.parametrize("expert", ["trips", "weather", "polled"])
async def test_cancelling_the_turn_reaches_it(chat, model, trips, weather, expert):
    model.script(tools(("dawdle", {})))
    outsider = trips if expert == "trips" else weather
    await chat.client.threads.create(thread_id=chat.thread)
    given = {"tasks": [ask(expert, "dawdle")]}
    run = await chat.client.runs.create(chat.thread, "orchestrator", input=given)
    await eventually(lambda: outsider.noted("began"))
    await chat.client.runs.cancel(chat.thread, run["run_id"])
    assert await eventually(lambda: outsider.noted("stopped"), 20)


async def test_it_has_a_deadline_and_a_cap(weather, monkeypatch):
    monkeypatch.setenv("BULKHEADS_WEATHER_KEY", "key")
    limits = {"limits": {"deadline_seconds": 5, "answer_chars": 100}}
    async with run_orchestrator(Orchestrator(), manifests={"w": weather.manifest | limits}) as chat:
        late, long = (await chat.send(ask("w", "dawdle"), ask("w", "x" * 500)))["results"]
    assert (late["status"], weather.noted("stopped")) == ("timeout", [True])
    assert (len(long["answer"]), long["answer"][-5:]) == (100, "[cut]")


async def test_a_server_that_is_something_else_is_named_as_that(
    trips, weather, caplog, monkeypatch
):
    monkeypatch.setenv("TRIPS_KEY", KEYS["TRIPS_KEY"])
    manifests = {
        "no_graph": trips.manifest | {"graph": "agnet"},
        "no_a2a": weather.manifest | {"url": f"{weather.url}/nothing"},
        "no_langgraph": trips.manifest | {"url": weather.url},
    }
    async with run_orchestrator(Orchestrator(), manifests=manifests) as chat:
        output = await chat.send(*(ask(name, "Hello") for name in manifests))
        health = await chat.chat("olga", "operator").request("GET", "/fleet")
    assert statuses(output) == ["unavailable"] * 3
    assert [each["health"] for each in health] == ["wrong server"] * 3
    assert "no LangGraph server with a graph 'agnet'" in caplog.text
    assert "no A2A agent" in caplog.text


async def test_a_langgraph_deployment_can_be_reached_over_a2a_too(trips, model, monkeypatch):
    monkeypatch.setenv("BULKHEADS_WEATHER_KEY", KEYS["TRIPS_KEY"])
    async with connect(trips.url, KEYS["TRIPS_KEY"]) as client:
        (assistant,) = await client.assistants.search(graph_id="agent")
    manifest = trips.manifest | {"url": f"{trips.url}/a2a/{assistant['assistant_id']}", "graph": ""}
    manifest |= {"protocol": "a2a", "token_env": "BULKHEADS_WEATHER_KEY"}
    model.script("Take the train.")
    async with run_orchestrator(Orchestrator(), manifests={"trips": manifest}) as chat:
        assert reply(await chat.send(ask("trips", "To Oslo?"))) == "Take the train."


def test_verify_says_what_cannot_be_promised(fleet):
    said = fleet.cli("verify", "trips", "weather").stdout
    assert said.splitlines()[1].split() == ["trips", *["theirs"] * 8, "n/a"]
    assert all(each in said for each in ("or twice", "who the user is", "in no bill"))


async def test_a_kill_costs_only_its_own_answer(chat, model, trips, weather):
    """They stay dead, so it is the last test that needs them."""
    model.script(tools(("dawdle", {})))
    tasks = ask("trips", "dawdle"), ask("weather", "dawdle"), task("travel", "hear")
    turn = asyncio.create_task(chat.send(*tasks))
    await eventually(lambda: trips.noted("began") and weather.noted("began"))
    stop([trips.process, weather.process], kill=True)
    assert statuses(await turn) == ["unavailable", "unavailable", "ok"]
    assert len(trips.noted("began") + weather.noted("began")) == 2
    assert statuses(await chat.send(*tasks)) == ["unavailable", "unavailable", "ok"]
