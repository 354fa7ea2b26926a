"""What the planner is shown of a conversation, and what a long one stores."""

from datetime import datetime
from itertools import count, pairwise
from typing import Annotated
from zoneinfo import ZoneInfo

import pytest
from langchain_core.messages import RemoveMessage
from pydantic import Field

from bulkheads import BulkheadsError, Call, Expert, Orchestrator
from bulkheads.models.brief import brief
from bulkheads.orchestrator.conversation.events import Entry
from bulkheads.orchestrator.conversation.views.planner import size, within_budget
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.testing import run_orchestrator
from tests.fleets import reply, task
from tests.unit.orchestrator.talk import add, look, plan, prompt
from tests.unit.orchestrator.wallet import ASK, wallet


async def test_each_request_begins_with_the_one_before_and_keeps_its_lookups(till, model):
    model.script(
        *(look(task("alpha", "visit", number=7)), "Which one?", plan(add(5))),
        *("It is five.", plan(task("beta", "visit")), "Bye."),
    )
    for words in ("Look it up", "That one", "How much?"):
        await till.say(words)
    await till.decide("approve")
    await till.say("Now visit beta")
    await till.say("Thanks")
    for before, after in pairwise(model.requests):
        assert after["messages"][: len(before["messages"])] == before["messages"]
        assert after["tools"] == before["tools"]
    assert prompt(model.requests[-1]).count("Visit 7 at alpha.") == 1


async def test_the_prompt_runs_from_what_never_changes_to_what_changes_most(model):
    model.script("Hello.")
    fleet = run_orchestrator(
        Orchestrator(instructions="Be a pirate."), wallet(guidance="Mind the card."), model=model
    )
    async with fleet as chat:
        await chat.request("PATCH", "/facts?user=demo", json={"preferences": "tea"})
        await chat.say("Good day")
    parts = ["Never guess", "a pirate", "show_card(", "Mind the", "Today is", ": tea", "Good day"]
    places = [prompt(model.requests[0]).index(part) for part in parts]
    assert places == sorted(places)


async def test_the_planner_and_an_agent_have_the_date_in_the_users_time_zone(model):
    zone = "Pacific/Kiritimati"
    days = {f"{datetime.now(ZoneInfo(zone)):%A, %Y-%m-%d} ({zone})"}
    model.script(plan(ASK), "The saved one.")
    manifests = {"wallet": {"facts": ["time_zone"]}}
    async with run_orchestrator(Orchestrator(), wallet(), model=model, manifests=manifests) as chat:
        with pytest.raises(BulkheadsError, match="timezone"):
            await chat.request("PATCH", "/facts?user=demo", json={"time_zone": "Mars/Olympus"})
        await chat.request("PATCH", "/facts?user=demo", json={"time_zone": zone})
        await chat.say("Which card?")
    days.add(f"{datetime.now(ZoneInfo(zone)):%A, %Y-%m-%d} ({zone})")  # midnight may have passed
    assert [any(day in prompt(each) for day in days) for each in model.requests] == [True, True]


async def test_messages_that_a_caller_brings_or_replaces_are_what_the_planner_sees(till, model):
    model.script(lambda _: "Noted.")
    brought = [("user", "I am Ann"), ("assistant", "Hello Ann"), ("user", "Good")]
    await till._run({"messages": brought})
    output = await till.say("And now?")
    contents = [each["content"] for each in model.requests[-1]["messages"][1:]]
    assert contents == ["I am Ann", "Hello Ann", "Good", "Noted.", "And now?"]

    gone = [RemoveMessage(each["id"]) for each in output["messages"]]
    await till._run({"messages": [*gone, ("user", "Afresh")]})
    assert [each["content"] for each in model.requests[-1]["messages"][1:]] == ["Afresh"]


def turns(number, result_chars):
    turn = [
        Entry(kind="user", text="Look"),
        Entry(kind="plan", text="x" * result_chars),
        Entry(kind="reply", text="Done"),
    ]
    return turn * number


def test_past_its_budget_it_is_cut_to_half_and_old_results_go_first():
    settings = OrchestratorSettings.only(history_chars=10_000)
    assert within_budget(turns(9, 1_000), settings) == turns(9, 1_000)
    kept = within_budget(turns(10, 1_000), settings)
    assert [len(each.text) == 1_000 for each in kept[1::3]] == [False] * 6 + [True] * 4


def test_the_last_turn_may_take_the_whole_budget_and_no_more():
    settings = OrchestratorSettings.only(history_chars=10_000)
    assert within_budget(turns(2, 9_000), settings)[-3:] == turns(1, 9_000)
    assert size(within_budget(turns(2, 11_000), settings)) < 10_000
    assert within_budget(turns(2, 1), OrchestratorSettings.only(history_messages=0)) == []


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        ({"a": "x y", "b": [1, None, True], "c": ""}, '{a: x y, b: [1, null, true], c: ""}'),
        ([{"a": 1, "b": {"c": "x"}}, {"a": 2, "b": {"c": "y"}}], "[a| b.c:\n1| x\n2| y]"),
        ({"p": {"id": "p", "n": 1}, "q": {"id": "q", "n": 2}}, "[id| n:\np| 1\nq| 2]"),
        ({"p": {"id": "p", "n": 1}, "q": {"id": "q"}}, "[{id p, n 1}, {id q}]"),
        ([{"a": 1, "b": None}, {"a": True, "b": None}], "[a| b:\n1| null\ntrue| null]"),
        (
            [{"to": to, "n": 1} for to in ["763 Broadway in Philadelphia"] * 2 + ["as above"]],
            '[to| n:\n763 Broadway in Philadelphia| 1\nas above| 1\n"as above"| 1]',
        ),
        (
            [{"b": [{"to": "763 Broadway in Philadelphia"}]}] * 2,
            "[b[to]:\n[763 Broadway in Philadelphia]\n[763 Broadway in Philadelphia]]",
        ),
        ([{"a": {"size": "S"}}, {"a": {"b c": "d"}}], "[a:\n{size S}\n{b c: d}]"),
        ([{"a": 1}, {"a": 1}], "[a:\n1\n1]"),
        (
            [{"a": 1, "b": [{"c": 3}, {"c": 4}]}, {"a": 2, "b": []}, {"a": 3, "b": [{"c": 5}]}],
            "[a| b[c]:\n1| [3, 4]\n2| []\n3| [5]]",
        ),
        (
            [{"a": [3, 4], "b": [{"c": 3}, {"c": 4}]}, {"a": [5], "b": [{"c": 5}]}],
            "[a (see b.c)| b[c]:\n| [3, 4]\n| [5]]",
        ),
        (
            [{"a": [3, 4], "b": [{"c": 3}, {"c": 4}]}, {"a": [6], "b": [{"c": 5}]}],
            "[a| b[c]:\n[3, 4]| [3, 4]\n[6]| [5]]",
        ),
        (
            [{"a": [4, 3], "b": [{"c": 3}, {"c": 4}]}, {"a": [5], "b": [{"c": 5}]}],
            "[a| b[c]:\n[4, 3]| [3, 4]\n[5]| [5]]",
        ),
        ({"p": {"n": 1}, "q": {"n": 2}}, "{p: {n 1}, q: {n 2}}"),
        ([{"a": 1}, {"b": 2}], "[{a 1}, {b 2}]"),
        (["a|b", "true", "one\nt2 ok: two", "größe"], '["a|b", "true", "one\\nt2 ok: two", größe]'),
        (["10:30", "t2 ok: two", "ok:"], '[10:30, "t2 ok: two", "ok:"]'),
        ([[{"a": 1}, {"a": 2}], [{"a": 3}]], "[[a]:\n[1, 2]\n[3]]"),
        ({"file": "QUJD" * 200}, "{file: (800 encoded characters)}"),
    ],
)
def test_data_is_brief_and_its_text_cannot_pass_for_structure(data, shown):
    assert brief(data) == shown


def parcels():
    expert = Expert("parcels", "Tracks parcels.")
    number = Annotated[int, Field(description="As on the label.")]

    def weigh(number: int) -> dict:
        """Weigh a parcel."""
        if not number:
            raise ValueError("no such parcel")
        return {"number": number, "kg": 2 * number}

    expert.tools([weigh], reads=["weigh"], read_scope="parcels", write_scope="parcels")

    @expert.write(scope="parcels")
    async def hold(call: Call, number: number) -> str:
        """Hold a parcel."""

    @expert.write(scope="parcels")
    async def release(call: Call, number: number) -> str:
        """Release a parcel."""

    return expert


async def test_the_records_of_one_operation_are_one_table_unless_one_is_missing(model):
    def weigh(*numbers):
        return look(*(task("parcels", "weigh", id=f"w{n}", number=n) for n in numbers))

    model.script(weigh(1, 2), weigh(3, 0), "One is lost.")
    async with run_orchestrator(Orchestrator(), parcels(), model=model) as chat:
        await chat.say("Weigh them")
    _, first, second = (each["messages"][-1]["content"] for each in model.requests)
    assert first == "each ok: [(task)| number| kg:\nw1| 1| 2\nw2| 2| 4]"
    assert second.startswith("w3 ok: {number: 3, kg: 6}\nw0 failed")


async def test_an_argument_that_several_operations_describe_alike_is_described_once(model):
    model.script("Hello.")
    async with run_orchestrator(Orchestrator(), parcels(), model=model) as chat:
        await chat.say("Hello")
    assert prompt(model.requests[0]).count("As on the label.") == 1


def stored_bytes(saver):
    """All that an `InMemorySaver` holds."""

    def bytes_of(value):
        if isinstance(value, dict):
            return sum(map(bytes_of, value.values()))
        return sum(map(bytes_of, value)) if isinstance(value, tuple) else len(value or "")

    return bytes_of(saver.storage) + bytes_of(saver.blobs) + bytes_of(saver.writes)


async def test_a_long_thread_keeps_every_message_within_a_steady_prompt_and_size(model):
    expert, numbers = Expert("notes", "Keeps notes."), count()

    @expert.read(scope="notes")
    async def read(call, number: int) -> str:
        """Read a note."""
        return f"Note {number}: " + "words " * 60

    model.script(lambda _: plan(task("notes", "read", number=next(numbers))))
    sizes = []
    async with run_orchestrator(Orchestrator(), expert, model=model) as chat:
        for number in range(300):
            output = await chat.say(f"Read note {number}")
            if number + 1 in (34, 50, 284, 300):
                sizes.append(stored_bytes(chat._graph.checkpointer))

    assert [each["content"] for each in output["messages"][::2]] == [
        f"Read note {number}" for number in range(300)
    ]
    assert (len(output["messages"]), reply(output)[:9]) == (600, "Note 299:")
    texts = [sum(len(m["content"] or "") for m in each["messages"][1:]) for each in model.requests]
    assert 12_000 < max(texts) < 24_000
    assert sum(after < before for before, after in pairwise(texts)) < 15
    assert sizes[3] - sizes[2] < 1.5 * (sizes[1] - sizes[0])
