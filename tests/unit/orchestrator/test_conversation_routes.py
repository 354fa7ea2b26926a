"""A user's own conversations: listed, read in pages, and deleted."""

import base64
import uuid

import pytest
from sqlalchemy import text

from tests.fleets import task
from tests.stand_ins.ag_ui_client import AgUi, file_part, message
from tests.stand_ins.office_users import code
from tests.unit.orchestrator.talk import add, plan

PHOTO = b"\x89PNG" + bytes(range(256)) * 40


@pytest.fixture
def client(till):
    return AgUi.beside(till)


def visit(number):
    return task("alpha", "visit", number=number)


def with_photo(name):
    return [file_part(name, base64.b64encode(PHOTO).decode())]


async def pages(client, limit):
    found = [await client.page(limit=limit)]
    while found[0]["before"]:
        found.insert(0, await client.page(limit=limit, before=found[0]["before"]))
    return found


def joined(found, key, field):
    return [each[field] for page in found for each in page[key]]


def proposals(page):
    parts = (part for each in page["messages"] for part in each.get("parts", []))
    return [(part["effect"], part["state"]) for part in parts if part["kind"] == "proposal"]


async def test_nobody_else_lists_reads_or_deletes_a_conversation(client, till):
    await client.say(with_photo("a.png"))
    path = f"/conversations/{client.thread}"
    for other in (till.chat(uuid.uuid4().hex), till.chat("olga", "operator")):
        assert (await other.request("GET", "/conversations"))["conversations"] == []
        for ending in ("", "/messages", "/transcript", "/files/a.png", "/results/3/files/0"):
            assert await code(other.request("GET", path + ending)) == 404
        assert await code(other.request("DELETE", path)) == 404
    assert (await till.request("GET", path))["id"] == client.thread


async def test_the_list_comes_in_pages_with_the_last_used_first(till):
    chats = [till.chat() for _ in range(5)]
    for chat in (*chats, chats[0]):
        await chat.send(visit(0))
    listed, offset = [], 0
    while offset is not None:
        page = await till.request("GET", "/conversations", params={"limit": 2, "offset": offset})
        listed, offset = listed + [e["id"] for e in page["conversations"]], page["next_offset"]
    assert listed == [chats[n].thread for n in (0, 4, 3, 2, 1)]


@pytest.mark.parametrize("limit", [1, 2, 3, 7])
async def test_pages_of_any_size_have_no_gap_and_no_repeat(client, model, limit):
    model.script(lambda _: "Fine.")
    await client.run(messages=[message("Old"), message("Yes", role="assistant"), message("A")])
    await client.decide((await client.send(add(5))).interrupt.id, "approve")
    for _ in range(2):
        await client.say("B", id="b")
    await client.send(add(6))
    await client.say("C")
    found, whole = await pages(client, limit), await client.page()
    assert len(found) > 1
    assert [each for page in found for each in page["messages"]] == whole["messages"]
    assert [each for page in found for each in page["turns"]] == whole["turns"]
    asked = [each["text"] for each in whole["messages"] if each["role"] == "user"]
    assert asked == ["Old", "A", "B", "C"]
    assert [bool(page["interrupt"]) for page in found[-2:]] == [False, True]


async def test_after_an_edit_only_the_present_branch_is_read(client, till, model):
    model.script("One.", "Two.", "Other.")
    await till.say("A")
    config = {"configurable": {"thread_id": till.thread}}
    start = (await till._graph.aget_state(config)).config
    await till.say("B")
    seen = (await client.page())["last_event"]
    await till._graph.aupdate_state(start, {})
    await till.say("Not B")
    assert joined(await pages(client, 1), "messages", "text") == ["A", "One.", "Not B", "Other."]
    assert (await client.page())["last_event"] != seen


async def test_a_reply_has_a_part_for_each_expert_though_their_words_are_equal(client):
    await client.send(task("alpha", "add", dollars=500), task("beta", "add", dollars=500))
    [reply] = (await client.page())["messages"]
    shown = [(part["expert"], part["status"], part["text"]) for part in reply["parts"]]
    assert shown == [(name, "refused", "At most $100 at a time.") for name in ("alpha", "beta")]


@pytest.mark.parametrize("how", ["edit", "revise"])
async def test_an_edit_makes_the_first_effect_outdated(client, how):
    pause = (await client.send(add(5), add(1, "beta"))).interrupt
    edit = {"type": how, "edited_action": {"args": {"dollars": 6}}}
    await client.decide(pause.id, edit, "reject")
    revised = [("Add $6 at alpha", "waiting")] if how == "revise" else []
    first = [("Add $5 at alpha", "outdated"), ("Add $1 at beta", "ended")]
    assert proposals(await client.page()) == first + revised


async def test_a_turn_says_what_it_did_with_the_card_before_it(client, model):
    model.script(plan(add(5)), plan(add(6)), "Shall I?")
    for words in ("Add five", "No, six", "No, six", "Hm"):
        stream = await client.say(words, id=words)
    await client.decide(stream.interrupt.id, "reject")
    fates = joined(await pages(client, 1), "turns", "earlier_approval")
    assert fates == [None, "declined", "asked again", "asked again"]


async def test_a_try_with_no_reply_gives_its_place_to_the_next(client, till, model, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(till._service.parts.planner, "plan", None)
        await client.say("Hi", id="m")
    model.script("Hello.")
    await client.say("Hi", id="m")
    page = await client.page()
    [turn] = page["turns"]
    assert [(each["text"], each["turn"]) for each in page["messages"]] == [
        ("Hi", turn["id"]),
        ("Hello.", turn["id"]),
    ]


async def test_a_file_is_named_in_its_message_and_only_ever_saved(client):
    await client.say(with_photo("a/b é.png"))
    [file] = (await client.page())["messages"][0]["files"]
    assert file == {"name": "a/b é.png", "mime_type": "image/png", "size": len(PHOTO)}
    response = await client.http.get(f"/conversations/{client.thread}/files/{file['name']}")
    assert response.content == PHOTO
    assert response.headers["content-type"] == "application/octet-stream"
    assert response.headers["content-disposition"].startswith("attachment;")


async def test_deleting_erases_its_events_and_files_and_no_others(client, till):
    async def rows():
        async with till._service.parts.database.read() as db:
            counts = (
                f"SELECT count(*) FROM {each}" for each in ("conversations", "events", "files")
            )
            return [await db.scalar(text(each)) for each in counts]

    await AgUi.beside(till.chat()).say(with_photo("a.png"))
    before, path = await rows(), f"/conversations/{client.thread}"
    await client.say(with_photo("a.png"))
    assert all(now > then for now, then in zip(await rows(), before, strict=True))
    await till.request("DELETE", path)
    assert await rows() == before
    assert await code(till.request("GET", f"{path}/messages")) == 404
