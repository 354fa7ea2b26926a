"""A file in a result's data is offered to its user, however it came about."""

from urllib.parse import quote

import pytest

from bulkheads import Attachment, BulkheadsError, Expert, Orchestrator, Reply
from bulkheads.contract.returned import ReturnedFile
from bulkheads.testing import ScriptedModel, run_orchestrator
from bulkheads_tools.cli.saving import save
from tests.fleets import eventually, reply, task
from tests.stand_ins.ag_ui_client import AgUi
from tests.unit.orchestrator.talk import plan

expert = Expert("prints", "Prints things.")
BOTH = {"a.txt": b"Page a.txt", "b.txt": b"Page b.txt"}


def page(name):
    return Attachment.of(name, "text/plain", f"Page {name}".encode())


@expert.read(scope="use")
async def pages(call) -> dict:
    """Print two pages."""
    broken = {"name": "c.txt", "base64": "?"}
    return {"first": page("a.txt"), "more": [{"deep": [page("b.txt"), broken]}]}


@expert.read(scope="use")
async def named(call, name: str, size: int = 1) -> Reply:
    """Print a page."""
    return Reply("Here.", {"name": name, "base64": "AAAA" * size})


@expert.read(scope="use", job=True)
async def later(call) -> list:
    """Print two pages, slowly."""
    return [page("a.txt"), page("b.txt")]


@expert.read(scope="use")
async def ink(call) -> dict:
    """How much ink is left."""
    return {"percent": 40}


@expert.write(scope="use")
async def order(call) -> list:
    """Order two prints."""
    await call.confirm("Order prints.")
    return [page("a.txt"), page("b.txt")]


async def contents(chat, listed):
    http = AgUi.beside(chat).http
    return {each["name"]: (await http.get(each["path"])).content for each in listed}


async def offered(chat):
    turns = (await chat.request("GET", f"/conversations/{chat.thread}/messages"))["turns"]
    return [file for turn in turns for file in turn["files"]]


def fleet(model=None, **manifest):
    return run_orchestrator(Orchestrator(), expert, model=model, manifests={"prints": manifest})


@pytest.mark.parametrize("sealed", [False, True])
@pytest.mark.parametrize("operation", ["pages", "order"])
async def test_a_reads_or_a_writes_files_are_saved_later_and_only_by_their_user(operation, sealed):
    async with fleet(sealed=sealed) as chat:
        if "__interrupt__" in await chat.send(task("prints", operation)):
            await chat.decide("approve")
        await chat.send(task("prints", "ink"))
        listed = await offered(chat)
        assert (await contents(chat, listed), [each["size"] for each in listed]) == (BOTH, [10, 10])
        path, own, other = listed[0]["path"], AgUi.beside(chat), AgUi.beside(chat.chat("bob"))
        wrong = [
            path[:-1] + "2",
            path[:-1] + "-1",
            f"/conversations/{chat.thread}/results/1/files/0",
        ]
        responses = [await other.http.get(path), *[await own.http.get(each) for each in wrong]]
        assert [each.status_code for each in responses] == [404] * 4


async def test_a_file_that_only_the_planner_has_seen_is_offered(model):
    model.script(plan(task("prints", "pages"), then="plan"), "Here they are.")
    async with fleet(model) as chat:
        assert reply(await chat.say("Print them")) == "Here they are."
        assert await contents(chat, await offered(chat)) == BOTH


@pytest.mark.parametrize("then", ["Here they are.", ScriptedModel.tools(("ask_user", {}))])
async def test_an_agents_file_outlasts_its_later_steps(model, then):
    model.script(ScriptedModel.tools(("pages", {})), ScriptedModel.tools(("ink", {})), then)
    async with fleet(model) as chat:
        await chat.send({"expert": "prints", "instruction": "Print them"})
        assert await contents(chat, await offered(chat)) == BOTH


async def test_a_jobs_files_are_named_in_its_news_and_saved_only_by_their_user():
    async with fleet() as chat:
        (result,) = (await chat.send(task("prints", "later")))["results"]

        async def files():
            return (await chat.request("GET", f"/pending/{result['ticket']}"))["files"]

        listed = await eventually(files)
        assert await contents(chat, listed) == BOTH
        assert "You can save a.txt, b.txt" in reply(await chat.news())
        assert (await AgUi.beside(chat.chat("bob")).http.get(listed[0]["path"])).status_code == 404


async def test_a_name_is_safe_in_a_path_a_header_and_a_page():
    names = {
        "../../.bashrc": "bashrc",
        "C:\\temp\\née.csv": "née.csv",
        'a"\r\nSet-Cookie: b': "a_Set-Cookie_ b",
        "<b>a\u202efdp.exe": "_b_afdp.exe",
        "..": "file",
        "NUL.txt": "_NUL.txt",
        "é" * 300 + ".csv": "é" * 98 + ".csv",
    }
    async with fleet() as chat:
        for given, safe in names.items():
            await chat.send(task("prints", "named", name=given))
            file = (await offered(chat))[-1]
            header = (await AgUi.beside(chat).http.get(file["path"])).headers["content-disposition"]
            assert (file["name"], header) == (safe, f"attachment; filename*=UTF-8''{quote(safe)}")


async def test_the_user_is_told_of_a_file_that_is_too_large():
    async with fleet(limits={"data_bytes": 1000}) as chat:
        output = await chat.send(task("prints", "named", name="big.csv", size=300))
        assert (
            reply(output) == "I cannot give you big.csv, because the result is too large.\n\nHere."
        )
        assert await offered(chat) == []


def test_the_command_overwrites_nothing_in_a_folder(tmp_path):
    (tmp_path / "a.txt").write_text("Mine")
    files = [ReturnedFile("a.txt", b"1"), ReturnedFile("a.txt", b"2")]
    save(files, tmp_path)
    saved = {each.name: each.read_text() for each in tmp_path.iterdir()}
    assert saved == {"a.txt": "Mine", "a (2).txt": "1", "a (3).txt": "2"}
    with pytest.raises(BulkheadsError, match="no folder"):
        save(files, tmp_path / "a.txt")
