"""Sealed experts and claims, across processes."""

import asyncio
import json

import pytest

from bulkheads.manifest import load_manifests
from bulkheads_tools.checks.verify import Breach, Credentials, sealed
from tests.fleets import reply, task
from tests.sdk_chat import SdkChat
from tests.stand_ins.leaking import SECRET, WAYS, heard, leaky, not_payrolls, try_to_leak


async def test_a_marker_reaches_its_user_and_no_model_expert_ledger_or_log(fleet, model):
    model.script(leaky)
    chats = {way: fleet.chat(way) for way in [*WAYS, "crash"]}
    firsts = await asyncio.gather(*(try_to_leak(chat, way) for way, chat in chats.items()))
    told = [SECRET in f"{reply(each)}{each['results'][0]['data']}" for each in firsts]
    assert told == [True] * len(WAYS) + [False]

    assert SECRET not in not_payrolls(model.requests)
    sent = await asyncio.gather(*(heard(chat, "travel") for chat in chats.values()))
    assert all(len(each) >= 3 for each in sent)
    assert SECRET not in str(sent)
    ledger = await fleet.chat("olga", "operator").request("GET", "/ledger", params={"limit": 99})
    assert len(ledger) >= 4 * len(chats)
    assert SECRET not in json.dumps(ledger)
    logs = {name: each.log.read_text() for name, each in fleet.processes().items()}
    assert "RuntimeError" in logs["payroll"]
    assert [name for name, log in logs.items() if SECRET in log] == []


async def test_each_expert_gets_only_its_listed_claims_and_none_from_a_payload(fleet):
    claims = {"email": "ann@example.com", "org": {"tenant": "acme", "plan": "gold"}, "phone": "555"}
    chat = SdkChat(fleet.urls()["orchestrator"], fleet.token("ann", claims=claims))
    forged = {"claims": {"email": "bob@example.com", "org.tenant": "zed"}}
    names = ["payroll", "benefits", "travel"]
    await chat.client.threads.create(thread_id=chat.thread)
    await chat.client.runs.wait(
        chat.thread,
        "orchestrator",
        input={"tasks": [task(name, "hear") | forged for name in names], **forged},
        config={"configurable": forged},
        metadata={"email": "bob@example.com"},
    )
    output = await chat.send(*(task(name, "recall") for name in names))
    assert [each["data"][0]["claims"] for each in output["results"]] == [
        {"email": "ann@example.com"},
        {},
        {"org.tenant": "acme"},
    ]
    assert "gold" not in str(await chat.client.runs.list(chat.thread))


def test_verify_follows_the_marker_and_fails_on_a_fleet_that_leaks(fleet):
    manifest = fleet.settings.root / "deploy/experts/travel.toml"
    deployed = manifest.read_text()
    manifest.write_text(f"sealed = true\n{deployed}")  # and nobody has restarted the orchestrator
    try:
        done = fleet.cli("verify", "payroll", "travel", "--json", check=False)
    finally:
        manifest.write_text(deployed)
    found = {(f["service"], f["guarantee"]): f for f in json.loads(done.stdout)["findings"]}
    assert found["payroll", "sealed"]["outcome"] == "pass", found["payroll", "sealed"]
    assert "planner's transcript" in found["payroll", "sealed"]["detail"]
    assert found["travel", "sealed"]["detail"] == "Its answer was sent to benefits."
    assert (found["travel", "sealed"]["outcome"], done.returncode) == ("breach", 1)


async def test_verify_finds_a_leak_to_the_planner_alone(fleet):
    only = {"travel": load_manifests(fleet.settings)["travel"].model_copy(update={"sealed": True})}
    given = "travel", fleet.urls()["orchestrator"], only, Credentials(fleet.settings)
    with pytest.raises(Breach, match="the planner's transcript in the next turn"):
        await sealed.follow_marker(*given)
