"""A request is carried out once, and all that it did is told once."""

import asyncio
import time
import uuid
from unittest import mock

import pytest

from bulkheads.orchestrator.writes.repository import Writes
from bulkheads.storage.pruning import DAY_SECONDS
from tests.both_ways import BOTH_WAYS, LANGGRAPH_ONLY
from tests.fleets import eventually, pending, reply, statuses, task
from tests.stand_ins.ag_ui_client import AgUi
from tests.stand_ins.expenses import checkpoints, expenses, repay, stopped
from tests.stand_ins.office_users import cancel, decide, ended, look_up, ticket_of
from tests.unit.orchestrator.talk import look, plan, prompt, said

pytestmark = BOTH_WAYS

HANG = task("office", "hang", after=["w"])
TRUSTED = {"office": {"trusted": True}, "wiki": {"trusted": True}}


@pytest.fixture
def database_url():
    """The system tests run this file again on Postgres."""


@pytest.fixture
async def office(model, database_url):
    async with expenses(model, TRUSTED, settings={"database_url": database_url}) as office:
        yield office


@pytest.fixture
def chat(office):
    return office.fleet.chat(uuid.uuid4().hex)


def message(text, id):
    return {"messages": [{"role": "user", "content": text, "id": id}]}


def all_said(output):
    return "\n\n".join(said(output))


@pytest.mark.parametrize("by", ["its key", "its key elsewhere", "its id", "its id later"])
async def test_a_retry_goes_on_from_the_recorded_plan(office, chat, model, by):
    model.script(plan(repay(12, "taxi")), "Hello.", plan(repay(12, "Taxi ride")))
    request = message("Repay my taxi", "m1") if "id" in by else {"messages": ["Repay my taxi"]}
    request |= {"idempotency_key": "k"} if "key" in by else {}
    await chat._run(request)
    if "later" in by:
        await chat.say("Hi")
    again = await (chat.chat() if "elsewhere" in by else chat)._run(request)
    assert (reply(again), office.of(chat)) == ("OFFICE has repaid $12.", [12])
    assert again["cost"]["model_calls"] == 0


async def test_a_retry_takes_the_writes_that_an_experts_agent_first_proposed(office, chat, model):
    wordings = [model.tools(("repay", {"dollars": 12, "note": note})) for note in ("a", "b")]
    model.script(*wordings)
    for each in (chat, chat.chat()):
        output = await each.send({"expert": "office", "instruction": "Taxi"}, idempotency_key="k")
        assert (reply(output), pending(output)) == ("OFFICE has repaid $12.", [])
    assert (office.of(chat), len(model.requests)) == ([12], 1)


async def test_a_retry_plans_on_where_its_first_try_met_a_failure(office, chat, model):
    model.script(look(task("wiki", "search")), "It is down.", "Here it is.")
    office.down = {"wiki"}
    await chat._run(message("Policy?", "m1"))
    office.down = set()
    assert reply(await chat._run(message("Policy?", "m1"))) == "Here it is."


async def test_other_words_under_a_used_key_are_planned(office, chat, model):
    model.script("One.", "Two.")
    replies = [reply(await chat.say(text, idempotency_key="k")) for text in ("First", "Second")]
    assert replies == ["One.", "Two."]


@pytest.mark.parametrize("again", [repay(12, ""), repay("12")])
async def test_a_later_plan_that_spells_a_write_otherwise_repeats_nothing(
    office, chat, model, again
):
    after = task("wiki", "search", after=["b"])
    model.script(look(repay(12)), plan(again | {"id": "b"}, after))
    output = await chat.say("Repay $12")
    assert (office.of(chat), pending(output)) == ([12], [])
    assert (reply(output).count("has repaid"), statuses(output)[-1]) == (1, "ok")


async def test_equal_outcomes_and_equal_answers_are_each_told(office, chat):
    await chat.send(repay(60), repay(60), task("wiki", "search"), task("wiki", "search"))
    told = all_said(await chat.decide("approve", "approve"))
    assert [told.count(each) for each in ("Waiting for", "has repaid", "WIKI")] == [2, 2, 2]


async def test_an_expert_that_is_down_is_named_once_for_all_its_tasks(office, chat):
    office.down = {"wiki"}
    assert reply(await chat.send(*[task("wiki", "search")] * 3)).count("cannot be reached") == 1


@pytest.mark.parametrize("how", [{}, {"withdraw": True, "reply": "Sure."}])
async def test_no_proposal_is_dropped_without_a_word(chat, model, how):
    model.script(plan(repay(60)), plan(repay(75), **how))
    await chat.say("My hotel, $60")
    output = await chat.say("Yes. And my train, $75")
    assert "so it was not done: OFFICE repays $60" in reply(output)
    assert [each["description"] for each in pending(output)] == ["OFFICE repays $75"]


@pytest.mark.parametrize("moment", ["before its reply came", "after that"])
async def test_a_write_of_a_run_that_was_stopped_is_told_once(office, chat, model, moment):
    async def hang():
        office.hanging.set()
        await asyncio.Event().wait()

    office.after_write = hang if moment == "before its reply came" else None
    await stopped(chat.send(repay(12, id="w"), HANG), office.hanging)
    model.script("Hello.", "Bye.")
    await chat.say("Hi")
    told = all_said(await chat.say("Thanks"))
    assert (told.count("has repaid $12"), "earlier" in told, office.of(chat)) == (1, True, [12])
    assert "has repaid $12" in prompt(model.requests[0])


async def test_the_retry_of_a_stopped_request_tells_its_write_once(office, chat, model):
    model.script(plan(repay(12, id="w"), HANG))
    await stopped(chat._run(message("Repay", "m1")), office.hanging)
    office.down = {"office"}
    assert all_said(await chat._run(message("Repay", "m1"))).count("has repaid $12") == 1


async def test_retention_keeps_an_outcome_until_it_is_told(database_url, monkeypatch):
    async with expenses(settings={"retention_days": 1, "database_url": database_url}) as office:
        chat = office.fleet
        await decide(chat.chat("maria"), await ticket_of(chat, repay(5_000)), "reject")
        now = time.time
        for days, where in ((2, chat), (40, chat.chat())):  # by then its conversation has expired
            monkeypatch.setattr(time, "time", lambda days=days: now() + days * DAY_SECONDS)
            await chat._service.sweep()
            assert "maria rejected it" in reply(await where.news())
            await decide(chat.chat("maria"), await ticket_of(chat, repay(5_000)), "reject")


@pytest.mark.parametrize("dollars", [12, 60])
async def test_a_decision_is_kept_while_its_expert_is_down(office, chat, dollars, monkeypatch):
    async def go_down(*_):
        office.down = {"office"}

    if dollars == 60:
        await chat.send(repay(60))
        await go_down()
        output = await chat.decide("approve")
    else:  # it asks nobody, and its expert goes down between the proposal and the write
        log = type(chat._service.parts.writes)
        move = log.move
        monkeypatch.setattr(log, "move", lambda *a, **k: _after(go_down, move(*a, **k)))
        output = await chat.send(repay(12))
        monkeypatch.undo()
    assert (statuses(output), "will do it when I can" in reply(output)) == (["pending"], True)
    office.down = set()
    assert (await ended(chat, output["results"][0]["ticket"]))["status"] == "ok"
    news = [reply(await chat.news()) for _ in range(2)]
    assert [f"has repaid ${dollars}" in each for each in news] == [True, False]
    assert office.of(chat) == [dollars]


async def _after(first, then):
    await first()
    return await then


async def until_stopped(chat, ticket):
    async def has_ended():  # a copy that was being tried just then must be settled first
        return (await look_up(chat, ticket))["status"] in ("rejected", "failed")

    await eventually(has_ended)


async def test_a_kept_decision_can_be_taken_back(office, chat):
    await chat.send(repay(60))
    office.down = {"office"}
    ticket = (await chat.decide("approve"))["results"][0]["ticket"]
    await cancel(chat, ticket)
    office.down = set()
    await until_stopped(chat, ticket)
    assert ("$60" in reply(await chat.news()), office.of(chat)) == (True, [])


async def test_a_try_to_send_it_meanwhile_does_not_make_that_too_late(office, chat):
    await chat.send(repay(60))
    office.down = {"office"}
    ticket = (await chat.decide("approve"))["results"][0]["ticket"]
    move, raced = Writes.move, []

    async def after_a_try(writes, row, change, **how):
        if "state" in change and row.id == ticket and not raced:
            raced.append(await move(writes, row, {"sends": row.sends + 1}))
        return await move(writes, row, change, **how)

    with mock.patch.object(Writes, "move", after_a_try):
        await cancel(chat, ticket)
    office.down = set()
    await until_stopped(chat, ticket)
    assert (bool(raced), office.of(chat)) == (True, [])


async def test_an_edit_that_cannot_be_checked_keeps_the_card(office, chat):
    await chat.send(repay(60))
    office.down = {"office"}
    edit = {"type": "edit", "edited_action": {"args": {"dollars": 70}}}
    (card,) = pending(await chat.decide(edit))
    assert card["refused_edit"]["args"] == {"dollars": 70}
    office.down = set()
    assert (statuses(await chat.decide(edit)), office.of(chat)) == (["ok"], [70])


async def test_a_question_stays_open_while_its_expert_is_down(office, chat, model):
    await chat.send(task("office", "wonder"))
    office.down = {"office"}
    output = await chat.say("Leeds")
    assert (output["active_expert"], reply(output).endswith("which trip.")) == ("office", True)

    model.script("We open at nine.", "Leeds it is.")
    output = await chat.say("When do you open?")  # the user is not caught in the question
    assert (output["active_expert"], "at nine" in reply(output)) == ("office", True)
    office.down = set()
    output = await chat.say("Leeds")
    assert (output["active_expert"], reply(output)) == (None, "Leeds it is.")


async def test_a_second_run_waits_its_turn_and_both_are_in_the_thread(office, chat):
    waiting = asyncio.Event()
    office.after_write = waiting.wait
    first = asyncio.create_task(chat.send(repay(1)))
    await eventually(lambda: office.paid)
    second = asyncio.create_task(chat.send(repay(2)))
    await asyncio.sleep(0.3)
    assert office.of(chat) == [1]
    waiting.set()
    await first
    assert said(await second) == ["OFFICE has repaid $1.", "OFFICE has repaid $2."]


@pytest.mark.parametrize("second", [plan(repay(12, "b")), plan(repay(12, "a")), "No."])
@LANGGRAPH_ONLY
async def test_a_regenerated_request_is_told_its_write_and_repeats_none(
    office, chat, model, second
):
    model.script(plan(repay(12, "a")), second)
    await chat.say("Repay my taxi")
    output = await chat._run(None, checkpoint_id=(await checkpoints(chat, "begin"))[0])
    assert (all_said(output).count("has repaid $12"), office.of(chat)) == (1, [12])
    assert "has repaid $12" in prompt(model.requests[1])
    assert (len(output["messages"]), pending(output)) == (2, [])


@LANGGRAPH_ONLY
async def test_a_regenerated_request_is_asked_only_about_what_it_adds(office, chat, model):
    model.script(plan(repay(60, "a")), plan(repay(60, "b"), repay(60, "c")))
    await chat.say("Repay my taxis")
    await chat.decide("approve")
    output = await chat._run(None, checkpoint_id=(await checkpoints(chat, "begin"))[0])
    assert [each["args"]["note"] for each in pending(output)] == ["c"]
    assert all_said(await chat.decide("approve")).count("has repaid $60") == 2
    assert office.of(chat) == [60, 60]


@LANGGRAPH_ONLY
async def test_two_branches_that_propose_one_effect_make_it_once(office, chat, model):
    model.script(plan(repay(60, "a")), plan(repay(60, "b")))
    await chat.say("Repay my taxi")
    (start,), (first,) = await checkpoints(chat, "begin"), await checkpoints(chat, "answer")
    for place in (start, first):
        if pending(await chat._run(None, checkpoint_id=place)):
            await chat.decide("approve")
    assert office.of(chat) == [60]


@LANGGRAPH_ONLY
async def test_a_regenerated_request_that_doubles_its_write_makes_the_second(office, chat, model):
    model.script(plan(repay(60)), plan(repay(60, ""), repay(60, "b")))
    await chat.say("Repay my taxis")
    await chat.decide("approve")
    await chat._run(None, checkpoint_id=(await checkpoints(chat, "begin"))[0])
    await chat.decide("approve")
    assert office.of(chat) == [60, 60]


async def test_a_proposal_that_another_conversation_has_just_made_is_not_dropped(office, chat):
    other = office.fleet.chat(chat.user)
    for each in (chat, other):
        await each.send(repay(60), idempotency_key="k")

    async def approve_there():
        office.after_write = None
        await other.decide("approve")

    office.after_write = approve_there
    assert "has repaid $60" in reply(await chat.send(repay(12)))
    assert office.of(chat) == [12, 60]


@LANGGRAPH_ONLY
async def test_an_edited_message_leaves_its_branch_but_not_its_write(office, chat, model):
    model.script("Hello.", plan(repay(12)), "Fine.", "Bye.")
    await chat.say("Hi")
    before = await chat._graph.aget_state({"configurable": {"thread_id": chat.thread}})
    await chat.say("Repay my taxi")
    await chat._run(
        {"messages": ["Never mind"]}, checkpoint_id=before.config["configurable"]["checkpoint_id"]
    )
    output = await chat.say("Thanks")
    assert [each["content"] for each in output["messages"][::2]] == ["Hi", "Never mind", "Thanks"]
    assert all_said(output).count("has repaid $12") == 1
    assert [each in prompt(model.requests[-1]) for each in ("my taxi", "$12")] == [False, True]


@LANGGRAPH_ONLY
async def test_a_rewritten_thread_changes_no_trace_and_no_cost(chat, model):
    model.script(plan(repay(60)))
    await chat.say("Repay")
    forged = {"trace": {"spans": []}, "cost": {"model_calls": 0}, "turn": {"request_key": "k"}}
    await chat._graph.aupdate_state({"configurable": {"thread_id": chat.thread}}, forged)
    await chat._run(None)
    output = await chat.decide("approve")
    (row,) = await chat.chat(role="operator").request("GET", f"/ledger?thread={chat.thread}")
    assert (row["cost"]["model_calls"], len(row["trace"]["spans"])) == (1, 3)
    assert output["cost"] == row["cost"]


@pytest.mark.parametrize(
    ("made", "rest"),
    [
        (plan(repay(60, id="a"), task("wiki", "search", after=["a"])), "Search."),
        (look(repay(60), rest="booking the train"), "booking the train."),
        (look(repay(60)), "what is left of “Hotel, then train”."),
    ],
)
async def test_what_must_wait_for_a_decision_is_named_after_the_proposal(chat, model, made, rest):
    model.script(made)
    first, last = reply(await chat.say("Hotel, then train")).split("\n\n")
    assert (first.startswith("Waiting for"), last.endswith(f"the rest: {rest}")) == (True, True)


async def test_a_conversation_expires_by_its_last_use(office, chat, monkeypatch):
    unused, now = chat.chat(), time.time
    await unused.send(task("wiki", "search"))
    for day in (0, 20, 40):
        monkeypatch.setattr(time, "time", lambda day=day: now() + day * DAY_SECONDS)
        await chat._service.sweep()
        await chat.send(task("wiki", "search"))
    listed = (await chat.request("GET", "/conversations"))["conversations"]
    assert [each["id"] for each in listed] == [chat.thread]
    assert (
        len((await chat.request("GET", f"/conversations/{chat.thread}/messages"))["messages"]) == 3
    )


@pytest.mark.parametrize(
    ("limit", "named"),
    [({"max_conversation_turns": 1}, "1 requests"), ({"max_conversation_bytes": 100}, "100 bytes")],
)
async def test_a_full_conversation_refuses_requests_and_still_takes_a_decision(limit, named):
    async with expenses(settings=limit) as office:
        chat = office.fleet
        await chat.send(repay(60))
        output = await chat.send(repay(12))
        assert f"its limit of {named}. Please start a new one." in reply(output)
        await chat.decide("approve")
        assert office.of(chat) == [60]


@pytest.mark.parametrize("open_work", ["a proposal", "a question"])
async def test_open_work_outlasts_cuts_of_the_planners_view(model, open_work):
    manifests = {"office": {"sealed": True}, "wiki": {}}
    async with expenses(model, manifests, settings={"history_messages": 2}) as office:
        chat = office.fleet
        model.script(lambda _: "Noted.")
        await chat.send(repay(60) if open_work == "a proposal" else task("office", "wonder"))
        for _ in range(40):
            await (
                chat.say("Hm") if open_work == "a proposal" else chat.send(task("wiki", "search"))
            )
        output = await (chat.decide("approve") if open_work == "a proposal" else chat.say("Leeds"))
        assert [each["expert"] for each in output["results"]] == ["office"]
        assert statuses(output) == ["ok"]


async def test_an_outcome_is_told_while_another_write_of_its_turn_still_waits(office, chat):
    await chat.send(repay(5_000), repay(60))
    revised = {"type": "revise", "edited_action": {"args": {"dollars": 70}}}
    await decide(
        chat.chat("maria"), (await chat.decide("approve", revised))["results"][0]["ticket"]
    )
    assert "has repaid $5000" in reply(await chat.news())


async def test_a_request_that_broke_off_at_its_start_is_no_part_of_the_next(office, chat, model):
    model.script("Hello.")
    with mock.patch.object(Writes, "has_open", side_effect=TypeError), pytest.raises(TypeError):
        await chat.send(repay(12))
    assert (reply(await chat.say("Hi")), office.paid) == ("Hello.", [])


@LANGGRAPH_ONLY
async def test_a_thread_that_only_catches_up_does_not_take_its_conversation_back(office, chat):
    await chat.send(repay(60, id="a"), repay(70, after=["a"]))
    other = AgUi.beside(chat)
    await other.decide((await other.page())["interrupt"]["id"], "approve")
    await chat._run(None)
    await chat.news()
    assert all_said(await chat.decide("approve")).count("has repaid") == 2
    assert "earlier" not in all_said(await chat.news())


@LANGGRAPH_ONLY
async def test_a_full_conversation_cannot_be_regenerated(model):
    model.script(lambda _: "Hello.")
    async with expenses(model, settings={"max_conversation_turns": 1}) as office:
        await office.fleet.say("Hi")
        (start,) = await checkpoints(office.fleet, "plan")
        assert "reached its limit" in reply(await office.fleet._run(None, checkpoint_id=start))


async def test_a_sealed_proposal_stays_sealed_once_its_expert_is_removed(model):
    model.script(plan(repay(70), language="German"), "Ersetzt.")
    async with expenses(model, {"office": {}, "vault": {"sealed": True}}) as office:
        await office.fleet.send(repay(60, at="vault"))
        del office.fleet._service.parts.experts.manifests["vault"]
        assert "not done: VAULT" in reply(await office.fleet.say("Lieber 70"))
    assert (len(model.requests), "VAULT" in str(model.requests)) == (2, False)
