import asyncio

from bulkheads.testing import ScriptedModel
from tests.fleets import pending, reply, statuses, task


async def test_a_wrapped_graph_asks_survives_a_kill_and_resumes_only_for_its_user(fleet):
    ann, bob = fleet.chat("ann"), fleet.chat("bob")
    asked, _ = await asyncio.gather(*(each.say("Book a table for dinner") for each in (ann, bob)))
    assert (reply(asked), asked["active_expert"]) == ("For which day?", "tables")
    fleet.kill("tables")
    await asyncio.to_thread(fleet.up, ["tables"])

    # Bob's own state is his to rewrite. He points it at Ann's question, and still answers his own.
    place = (await ann.client.threads.get_state(ann.thread))["values"]["last_event"]
    await bob.client.threads.update_state(bob.thread, {"last_event": place}, as_node="answer")
    assert statuses(await bob.say("Sunday")) == ["needs_input"]

    assert reply(await ann.say("Friday")) == "For how many people?"
    done = await ann.say("4")
    assert (reply(done), done["active_expert"]) == ("Your table for 4 is booked for Friday.", None)


async def test_a_wrapped_agents_reviews_are_approvals_and_its_calls_are_counted(fleet, model):
    def email(to):
        return ScriptedModel.tools(("send_email", {"text": "Hi", "to": to}))  # not JSONB's order

    model.script(email("ann"), email("cy"), lambda request: request["messages"][-1]["content"])
    chat = fleet.chat("bob")
    (first,) = pending(await chat.say("Send an email to Ann and Cy"))
    assert first["description"] == "Send email\n- Text: Hi\n- To: ann"
    (second,) = pending(await chat.decide("approve"))
    assert second["description"].startswith("Send email\n- Text: Hi\n- To: cy")

    edited = second["args"] | {"calls": [{"name": "send_email", "args": {"to": "di", "text": ""}}]}
    done = await chat.decide({"type": "edit", "edited_action": {"args": edited}})
    assert statuses(done) == ["ok"]
    assert reply(done).endswith("Sent from bob to di.")
    assert {key: done["cost"]["by_expert"]["mail"][key] for key in model.usage} == model.usage


async def test_an_mcp_servers_tools_are_read_freely_and_written_after_approval(fleet):
    ann, bob = fleet.chat("ann"), fleet.chat("bob")
    add, wipe = task("notes", "add_note", text="Milk"), task("notes", "delete_everything")
    (action,) = pending(await ann.send(add, wipe))
    assert action["description"] == "Add note\n- Text: Milk"
    assert statuses(await ann.decide("approve")) == ["ok", "refused"]
    shown = await asyncio.gather(ann.say("Show my notes"), bob.say("Show my notes"))
    assert list(map(reply, shown)) == ["Milk", "There are no notes."]
