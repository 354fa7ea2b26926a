"""A wrapped agent's words cross two processes before it has finished, to each kind of client."""

import asyncio
import base64
import json
import shutil
from pathlib import Path

import pytest
from playwright.async_api import expect

from tests.fleets import COMMAND, ROOT, eventually, reply, statuses
from tests.system.console.conftest import browser, visit  # noqa: F401
from tests.system.console.pages import MARKUP, ask, button, fits, send
from tests.system.examples.serving import install_javascript
from tests.system.helpdesk.serving import END, REQUEST, START, held_reply, helpdesk_fleet


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, model_server):
    folder = tmp_path_factory.mktemp("helpdesk")
    with helpdesk_fleet(folder, extra={"helpdesk": model_server.env}) as fleet:
        model_server.script("Hello.")  # a model's first reply is not streamed
        fleet.cli("ask", "--user", "first", REQUEST)
        yield fleet


async def printed(fleet, model, *command):
    """All that a program prints. The model goes on only once it has printed the first words."""
    with held_reply(model):
        pipes = {"stdin": asyncio.subprocess.DEVNULL, "stdout": asyncio.subprocess.PIPE}
        process = await asyncio.create_subprocess_exec(*command, env=fleet.shell, **pipes)
        early = await asyncio.wait_for(process.stdout.readuntil(START.encode()), 100)
    late, _ = await process.communicate()
    assert process.returncode == 0
    return (early + late).decode()


async def test_use_stream_shows_each_token_once_and_before_the_end(fleet, model, tmp_path):
    script = shutil.copy(Path(__file__).with_name("use_stream.js"), tmp_path)
    install_javascript(tmp_path, ROOT / "examples")
    signed_in = fleet.urls()["orchestrator"], fleet.token("demo")
    lines = await printed(fleet, model, "node", script, *signed_in, REQUEST)
    states = [json.loads(line) for line in lines.splitlines()]
    assert states[-1] == [REQUEST, START + END]
    replies = [text for state in states for text in state if text != REQUEST]
    assert max(map(len, states)) == 2
    assert all((START + END).startswith(text) for text in replies)


async def test_the_command_prints_the_words_as_they_come_and_sends_a_file(fleet, model, tmp_path):
    (log := tmp_path / "wifi.log").write_text("Größe: no carrier", encoding="utf-8-sig")
    command = [*COMMAND, "ask", "--user", "demo", "--attach", log, REQUEST]
    said = await printed(fleet, model, *command)
    assert said.startswith(f"    {START}{END}\n  model calls: 2")
    assert "Größe: no carrier" in json.dumps(model.requests[0], ensure_ascii=False)
    assert (
        "Cannot read" in fleet.cli("ask", "--user", "a", "--attach", "x", "Hi", check=False).stderr
    )


async def test_the_console_shows_the_words_as_they_come_and_sends_a_file(visit, model):  # noqa: F811
    page = await visit()
    picture = {"name": "screen.png", "mimeType": "image/png", "buffer": b"\x89PNG"}
    await page.locator("input[type=file]").set_input_files([picture, picture | {"name": "b.png"}])
    await button(page, "Remove b.png").click()
    with held_reply(model):
        turn = await send(page, REQUEST)
        await expect(turn.locator(".draft")).to_have_text(START)
    await expect(turn.locator(".bill").first).to_be_visible()
    assert (await turn.locator(".said").inner_text()).count("First, restart the router.") == 1
    await expect(turn.locator(".said strong")).to_have_text("router")
    await expect(turn.locator(".asked")).to_contain_text("(screen.png)")
    assert json.dumps(model.requests[0]).count("data:image/png;base64,iVBORw==") == 1


async def test_the_console_draws_markdown_and_nothing_that_could_act(visit, model):  # noqa: F811
    hostile = f"[a](javascript:alert(1)) ![b](/console/icon.svg)\n\n<h2>orders</h2>\n\n{MARKUP}"
    model.script(
        f"# Steps\n\n3. Pay $5\n4. Or $6\n\n|a|b|\n|-|-|\n|`c`|[d](https://d.invalid)|\n\n{hostile}"
    )
    page = await visit(viewport={"width": 360, "height": 700})
    said = (await ask(page, REQUEST)).locator(".said")
    await expect(said.locator("ol[start='3'] li")).to_have_text(["Pay $5", "Or $6"])
    await expect(said.locator("td code")).to_have_text("c")
    await expect(said.locator("a")).to_have_attribute("href", "https://d.invalid")
    await expect(said.locator("h1, h2, img, b")).to_have_text(["helpdesk"])
    await expect(said).to_contain_text(MARKUP)
    assert await fits(page)


async def test_a_file_of_the_largest_size_crosses_the_hop(fleet, model):
    model.script("A big picture.")
    content = base64.b64encode(bytes(2 * 2**20)).decode()
    picture = {"type": "image", "mime_type": "image/png", "base64": content}
    output = await fleet.chat().say([{"type": "text", "text": REQUEST}, picture])
    assert (reply(output), content in json.dumps(model.requests)) == ("A big picture.", True)


async def test_an_expert_that_is_killed_half_way_leaves_an_honest_message(fleet, model):
    chat = fleet.chat(on_text=lambda *_: None)
    with held_reply(model):
        saying = asyncio.create_task(chat.say(REQUEST))
        await eventually(lambda: chat.streamed == START)
        await asyncio.to_thread(fleet.kill, "helpdesk")
        output = await saying
    assert statuses(output) == ["unavailable"]
    assert reply(output) == f"{START}\n\nhelpdesk cannot be reached right now."
