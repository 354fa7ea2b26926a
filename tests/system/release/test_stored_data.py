"""Today's code starts on what each release stored: on SQLite, or on Postgres with Aegra.

Only the check of the rows looks past the public API, so that the code behind it is free to change.
"""

import asyncio
from types import SimpleNamespace

import httpx
import pytest

from bulkheads_tools.local.process import free_ports
from tests.fleets import SHOP, Fleet, pending, reply, statuses, task
from tests.stand_ins import office_users as office
from tests.stored import dumps
from tests.stored.reports import read_reports
from tests.system.failure.tills import dollars

ADD = task("till", "add")
RENAMED_STATES = {"pending": "proposed", "granted": "approved"}


def since(version):
    """For a test of something that earlier releases could not store."""
    return pytest.mark.parametrize("stored", dumps.releases(version), indirect=True)


@pytest.fixture(scope="module")
async def stored(request, tmp_path_factory):
    """A running fleet, what the release recorded, and what was there before any test used it."""
    workspace = dumps.workspace_for(request.param, tmp_path_factory.mktemp("stored"))
    fleet = Fleet(workspace, dumps.SETTINGS)
    try:
        # The stable revision also answers as the rollout's candidate, which would else be missed.
        port = free_ports(len(fleet.services()))
        candidate = f"http://127.0.0.1:{port + fleet.services().index('knowledge_base')}"
        recorded = dumps.restore(request.param, fleet, candidate)
        fleet.extra["knowledge_base"] = {"BULKHEADS_REVISION": recorded["rollout"]["revision"]}
        old_rows = dumps.read_rows(fleet)
        await asyncio.to_thread(fleet.up, port=port)

        def thread(name):
            user, id = recorded["threads"][name]
            return fleet.chat(user, thread=id)

        yield SimpleNamespace(
            **recorded,
            fleet=fleet,
            thread=thread,
            old_rows=old_rows,
            new_rows=dumps.read_rows(fleet),  # first, since a user's sign-in is noted in their work
            new_reports=await read_reports(fleet.chat, recorded),
        )
    finally:
        fleet.discard()


def as_much_as(old, new):
    """`new`, less the keys that it has gained since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_much_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list):
        return [*map(as_much_as, old, new), *new[len(old) :]]
    return new


@since("0.1.0")
def test_every_row_of_every_database_is_kept(stored):
    filled = {service for (service, _), rows in stored.old_rows.items() if rows}
    assert filled == set(stored.fleet.services()) >= {"orchestrator", "till", *SHOP}
    for row in stored.old_rows["orchestrator", "rollouts"]:
        row["record"]["plan"] |= row["record"].pop("more_plan", {})  # a migration joins the two
    for row in stored.old_rows["orchestrator", "writes"]:
        row["state"] = RENAMED_STATES.get(row["state"], row["state"])
    for row in stored.old_rows["orchestrator", "bulkheads_threads"]:
        row.pop("used_at", None)  # the time until it expires starts again
    # Of the hashes of replies, only those of sealed questions are still needed.
    hashes = stored.old_rows.pop(("orchestrator", "sent_replies"), [])
    tags = {row["tag"] for row in stored.new_rows["orchestrator", "events"]}
    assert {row["digest"] for row in hashes if row["kind"] == "question"} == tags
    for table, rows in stored.old_rows.items():
        kept = stored.new_rows[table]
        lost = [row for row in rows if not any(row == as_much_as(row, each) for each in kept)]
        assert lost == [], table


@since("0.1.0")
def test_facts_memory_the_ledger_the_audit_and_threads_read_the_same(stored):
    memory = stored.reports["/memory?user=demo for olga"]["memory"]
    assert memory["orchestrator"] == {"tier": "gold", "language": "English"}
    assert memory["orders"]["buys"]
    assert stored.reports["/ledger/summary for olga"]["turns"] >= 3
    assert stored.reports["/audit?user=payer for olga"]["writes"]["till"]
    for name, report in stored.reports.items():
        assert as_much_as(report, stored.new_reports[name]) == report, name


@since("0.1.0")
async def test_a_thread_goes_on_for_its_owner_and_for_no_one_else(stored):
    chat = stored.thread("answered")
    with pytest.raises(httpx.HTTPStatusError, match="not found"):
        await stored.fleet.chat("robin").client.threads.get_state(chat.thread)
    output = await chat.say("How much have I spent?")
    assert statuses(output) == ["ok"]
    assert output["results"][0]["data"]["rows"]
    earlier = stored.reports["thread answered"]["output"]["messages"]
    assert as_much_as(earlier, output["messages"][:2]) == earlier
    assert [each["type"] for each in output["messages"]] == ["human", "ai", "human", "ai"]


@since("0.1.0")
async def test_an_open_question_takes_its_answer(stored):
    (action,) = pending(await stored.thread("asked").say("no longer needed"))
    assert action["args"] == {"order_id": "#W1000004", "reason": "no longer needed"}


@since("0.1.0")
async def test_a_waiting_approval_is_applied_once_its_user_has_seen_todays_effect(stored):
    chat, effect = stored.thread("cancelling"), "$89.00 will be refunded to your gift card"
    (shown,) = stored.reports["thread cancelling"]["interrupts"][0]["value"]["action_requests"]
    if effect not in shown["description"]:
        (action,) = pending(await chat.decide("approve"))
        assert effect in action["description"]
    assert statuses(await chat.decide("approve")) == ["ok"]
    output = await chat.send(task("orders", "get_order", order_id="#W1000001"))
    assert output["results"][0]["data"]["status"] == "cancelled"


@since("0.1.0")
async def test_a_finished_write_and_a_waiting_one_are_each_applied_once(stored):
    fleet = stored.fleet
    repeated = await fleet.chat("payer").send(
        task("till", "add", dollars=10), idempotency_key="paid"
    )
    assert (statuses(repeated), reply(repeated)) == (["ok"], "Added $10 at till.")
    assert await dollars(fleet, "payer", "till") == 10

    assert statuses(await stored.thread("paying").decide("approve")) == ["ok"]
    assert statuses(await fleet.chat("payer").send(ADD, idempotency_key="paying")) == ["ok"]
    assert await dollars(fleet, "payer", "till") == 11


@since("0.1.0")
async def test_a_models_plan_that_was_to_combine_its_answers_goes_on_after_approval(stored):
    output = await stored.thread("combining").decide("approve")
    assert [each["answer"] for each in output["results"]] == [
        "Visit 0 at till.",
        "Added $5 at till.",
    ]
    assert "Added $5 at till." in reply(output)
    assert await dollars(stored.fleet, "cora", "till") == 5


@since("0.1.0")
async def test_an_imported_article_and_imported_orders_are_found(stored):
    output = await stored.fleet.chat("ana").send(
        task("knowledge_base", "search", query="zebras"),
        task("orders", "get_order", order_id="#1001"),
    )
    article, order = output["results"]
    assert "Zebras are shipped in striped crates." in article["answer"]
    items = [(each["name"], each["price"]) for each in order["data"]["items"]]
    assert items == [("Teapot", 30), ("Mug", 8.25), ("Mug", 8.25)]


@since("0.1.0")
def test_a_rollout_keeps_its_whole_plan_and_its_history_until_it_is_ended(stored):
    record = {key: value for key, value in stored.rollout.items() if key != "evidence"}
    (running,) = stored.fleet.json("rollout", "status")["rollouts"]
    assert as_much_as(record, running) == record
    assert (running["state"], running["stage"], len(running["history"])) == ("running", 60, 1)
    aborted = stored.fleet.json("rollout", "abort")
    assert aborted["state"] == "aborted"
    (stored_again,) = stored.fleet.json("rollout", "status")["rollouts"]
    for each in running, stored_again:
        assert as_much_as(stored.plan, each["plan"]) == stored.plan


@since("0.2.0")
async def test_a_request_that_waits_for_its_approver_is_granted_and_applied_once(stored):
    chat, ticket = stored.thread("on leave"), stored.tickets["leave"]
    assert await office.code(office.decide(stored.fleet.chat("robin"), ticket)) == 404
    await office.decide(stored.fleet.chat("maria"), ticket)
    assert (await office.ended(chat, ticket))["status"] == "ok"
    assert "You have 1 days of leave." in reply(await chat.news())
    assert (await chat.send(office.LOOK))["results"][0]["data"]["done"] == ["leave 1"]


@since("0.2.0")
async def test_the_result_of_a_job_that_has_ended_is_told(stored):
    chat = stored.thread("reporting")
    assert (await office.look_up(chat, stored.tickets["report"]))["status"] == "ok"
    assert "The report of 2030 is 42." in reply(await chat.news())


@since("0.2.0")
async def test_a_wrapped_graph_remembers_its_conversation_and_resumes_its_pause(stored):
    remembered, resumed = await asyncio.gather(
        stored.thread("remembering").send({"expert": "diary", "instruction": "It cleared"}),
        stored.thread("paused").say("Monday"),
    )
    assert (reply(remembered), reply(resumed)) == ("It rained / It cleared", "Snow? / Monday")
