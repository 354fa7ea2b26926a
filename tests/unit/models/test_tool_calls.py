"""Tool calls as servers really send them, and tools as they really want them."""

import json
from typing import Any

import pytest
from langchain.agents import create_agent

from bulkheads import Call, Expert, Orchestrator
from bulkheads.contract.caps import RETRACTION
from bulkheads.models.streaming import Tokens
from bulkheads.testing import run_expert, run_orchestrator
from tests.fleets import pending, reply, task
from tests.stand_ins import till
from tests.stand_ins.office_users import decide, ended, ticket_of
from tests.unit.models.servers.anthropic import Anthropic, BindingAnthropic
from tests.unit.models.servers.base import SIGNATURE, Raw, Says, events
from tests.unit.models.servers.bedrock import Bedrock
from tests.unit.models.servers.completions import OpenAI, chunk
from tests.unit.models.servers.gemini import Gemini
from tests.unit.models.servers.ollama import Ollama
from tests.unit.models.servers.responses import Responses
from tests.unit.models.test_loops import on
from tests.unit.orchestrator.listening import Listener, words

VISIT = '{"name": "visit", "arguments": {"number": 7}}'
WHOLE = [
    VISIT,
    f"<tool_call>\n{VISIT}\n</tool_call>",
    f"<think>Hm.</think>Let me look. <tool_call>{VISIT}",
    f"[TOOL_CALLS][{VISIT}]",
    f"```json\n{VISIT}\n```",
    '<|python_tag|>{"type": "function", "name": "visit", "parameters": {"number": 7}}',
    '{"type": "function", "function": {"name": "visit", "arguments": "{\\"number\\": 7}"}}',
]
BROKEN = [
    f"<tool_call>{VISIT[:-3]}",
    f"<tool_call>{VISIT}</tool_call> It gave: all is well.",
    f"I will call {VISIT} now.",
    "Sure. <function=visit>\n<parameter=number>7</parameter>\n</function>",
    '<function_calls>\n<invoke name="visit">',
    '[TOOL_CALLS]visit[ARGS]{"number": 7}',
    '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>visit<｜tool▁sep｜>{"number": 7}',
    "Sure.\n```tool_code\nvisit(number=7)\n```",
    "[visit(number=7)]",
    "visit(number=7)",
    "I will look.\n\nvisit(seven)\n\nAll is well.",
    "<tool_call> visit(number=7) </tool_call>",
    "Sure.\n[visit(number=7)]",
    "I will do that.\ntests.visit!(number=7)",
    "```python\nprint(default_api.visit(number=7))\n```",
    '{"name": "visit", "number": 7}',
    'Sure.\n{"action": "visit", "action_input": {"number": 7}}',
    '<|START_ACTION|>[{"tool_name": "visit"}]',
    "Sure.\n<visit><number>7</number></visit>",
]


def wrapping(agent):
    expert = Expert("desk", "Helps.")
    expert.wrap(agent, scope="use")
    return expert


def told(server):
    return [each["content"] for each in server.requests[-1]["messages"] if each["role"] == "tool"]


@on(OpenAI)
@pytest.mark.parametrize("text", WHOLE)
async def test_a_whole_call_that_is_left_in_the_text_is_run(server, chat, ask, text):
    server.script(text, "Done.")
    assert ((await ask(chat)).answer, told(server)) == ("Done.", ["Visit 7 at tests."])


@on(Ollama, Responses)
async def test_so_it_is_through_other_clients(server, ask):
    server.script(WHOLE[1], "Done.")
    assert (await ask(server.chat())).answer == "Done."
    assert "Visit 7 at" in json.dumps(server.requests[-1])


@on(OpenAI)
@pytest.mark.parametrize("text", BROKEN)
async def test_any_other_is_asked_for_again_and_then_fails(server, ask, text):
    server.script(text)
    result = await ask(server.chat())
    assert (result.status, result.usage.model_calls, told(server)) == ("failed", 2, [])
    assert result.answer.endswith("the model's tool call could not be read.")


@on(OpenAI)
@pytest.mark.parametrize(
    "text",
    [
        "Qwen uses the <tool_call> tag for that.",
        'It writes `<tool_call>{"name": "x"}`, like so:\n```\n<tool_call>\n{}\n</tool_call>\n```',
        '{"name": "Ann", "arguments": 3}',
        'Send {"name": "other", "arguments": {}} to it.',
        "visit (or call) us.",
        '```json\n{"name": "nightly", "parameters": {"branch": "main"}}\n```',
    ],
)
async def test_words_about_calls_stay_words(server, ask, text):
    server.script(text)
    assert (await ask(server.chat())).answer == text


@on(OpenAI)
async def test_a_write_in_the_text_is_only_proposed(server):
    plan = {"name": "plan", "arguments": {"tasks": [task("tests", "add", dollars=15)]}}
    server.script(f"<tool_call>{json.dumps(plan)}</tool_call>")
    async with run_orchestrator(Orchestrator(), till.expert, model=server.chat()) as user:
        output = await user.say("Add 15")
    assert [each["args"]["dollars"] for each in pending(output)] == [15]
    assert "tool_call" not in reply(output)


@on(OpenAI)
async def test_at_a_sealed_expert_one_goes_to_its_approver_once_and_stays_sealed(server, caplog):
    desk, paid = Expert("desk", "Pays."), []

    @desk.write(scope="use")
    async def pay(call: Call, note: str) -> str:
        """Pay."""
        await call.confirm(f"Pay for {note}", approver="maria")
        paid.append(note)
        return "Paid."

    call = '<tool_call>{"name": "pay", "arguments": {"note": "SECRET"}}</tool_call>'
    server.script(call[:-15], call, call, "Hello.")
    options = {"model": server.chat(), "manifests": {"desk": {"sealed": True}}}
    async with run_orchestrator(Orchestrator(), desk, **options) as user:
        ticket = await ticket_of(user, words("desk"), idempotency_key="k")
        await user.send(words("desk"), idempotency_key="k")
        assert paid == []
        await decide(user.chat("maria"), ticket, "approve")
        assert ((await ended(user, ticket))["status"], paid) == ("ok", ["SECRET"])
        server.script("Hello.")
        await user.say("Hi")
    assert "SECRET" not in json.dumps(server.requests) + caplog.text


@on(OpenAI)
async def test_an_operation_that_the_planner_calls_as_a_tool_is_a_task(server):
    server.script('<tool_call>{"name": "visit"}</tool_call>', Says(calls=[("add", {"dollars": 3})]))
    async with run_orchestrator(Orchestrator(), till.expert, model=server.chat()) as user:
        (card,) = pending(await user.say("Visit, and add three"))
    assert (card["args"]["dollars"], told(server)) == (3, ["t1 ok: Visit 0 at tests."])


@on(OpenAI)
@pytest.mark.parametrize("format", ["tool", "json_schema"])
async def test_the_planner_shows_no_call_wherever_it_stands(server, format):
    texts = [
        *WHOLE,
        *BROKEN,
        "<tools>\n{'name': 'visit'",
        json.dumps({"tasks": [], "reply": WHOLE[1]}),
    ]
    beside = Says(BROKEN[3], [("plan", {"tasks": [task("tests", "look")]})])
    options = {"model": server.chat(), "settings": {"plan_format": format}}
    async with run_orchestrator(Orchestrator(), till.expert, **options) as user:
        for text in [*texts, beside]:
            server.script(text, "Done.")
            assert "visit" not in reply(await user.chat().say("Go")), text


@on(OpenAI)
async def test_no_piece_of_one_is_streamed(server, monkeypatch):
    feed = Tokens.feed
    monkeypatch.setattr(Tokens, "feed", lambda own, *a: (feed(own, *a), own._release()))
    async with run_orchestrator(Orchestrator(), till.expert, model=server.chat()) as user:
        server.script("Hello.")
        await user.send(words("tests"))
        for text in [*WHOLE, *BROKEN]:
            letters = [chunk({"role": "assistant", "content": each}) for each in text]
            server.script(Raw(200, events(*letters, chunk({}, "stop"))), "Done.")
            heard = Listener(chat := user.chat())
            assert reply(await chat.send(words("tests"))).endswith("Done.")
            assert not set("<[{`(") & set(heard.text.replace(RETRACTION, "")), text


@on(OpenAI)
@pytest.mark.parametrize("text", WHOLE[:2])
async def test_a_wrapped_agent_that_ends_on_one_fails(server, text):
    server.script(text)
    async with run_expert(wrapping(create_agent(server.chat()))) as desk:
        result = await desk.ask("Hi")
    assert (result.status, "visit" in result.answer) == ("failed", False)


def piece(arguments, name=None, id=None, index=0):
    function = {"name": name, "arguments": arguments}
    return {"index": index, "id": id, "type": "function", "function": function}


def streamed(*pieces):
    deltas = [chunk({"role": "assistant", "tool_calls": [each]}) for each in pieces]
    return Raw(200, events(*deltas, chunk({}, "tool_calls")))


ONE, TWO = '{"number": 1}', '{"number": 2}'


@on(OpenAI)
@pytest.mark.parametrize("id", [None, "", "call_0"])
async def test_calls_with_no_id_or_with_one_id_are_each_answered(server, ask, id):
    calls = [piece(each, "visit", id) for each in (ONE, TWO)]
    choice = {"message": {"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"}
    both = Raw(200, {"id": "1", "choices": [choice]})
    server.script(both, both, "Done.")
    assert (await ask(server.chat())).answer == "Done."
    assert told(server) == ["Visit 1 at tests.", "Visit 2 at tests."] * 2


PIECES = {
    "empty ids": [piece(ONE, "visit", ""), piece(TWO, "visit", "")],
    "one id": [piece(ONE, "visit", "a"), piece(TWO, "visit", "a")],
    "one index": [piece("", "visit", "a"), piece(ONE, "", ""), piece("", "visit", "b"), piece(TWO)],
    "no index": [
        piece(ONE, "visit", "a", None),
        piece(TWO[:4], "visit", "b", None),
        piece(TWO[4:], index=None),
    ],
    "{} before": [
        piece("{}", "visit", "a"),
        piece(ONE),
        piece("{}", "visit", "b", 1),
        piece(TWO, "visit", "b", 1),
    ],
    "{} after": [piece(ONE, "visit", "a"), piece("{}"), piece(TWO, "visit", "b", 1)],
    "all named": [piece(each, "visit", "a") for each in (ONE[:4], ONE[4:], "")]
    + [piece(TWO, "visit", "b", 1)],
    "in turns": [
        piece("", "visit", "a"),
        piece("", "visit", "b", 1),
        piece(ONE),
        piece(TWO, index=1),
    ],
}


@on(OpenAI)
@pytest.mark.parametrize("pieces", PIECES.values(), ids=PIECES)
async def test_streamed_pieces_make_the_calls_that_were_meant(server, ask, pieces):
    server.script(streamed(*pieces), "Done.")
    result = await ask(server.chat(streaming=True))
    assert (result.answer, told(server)) == ("Done.", ["Visit 1 at tests.", "Visit 2 at tests."])


@on(OpenAI)
async def test_so_they_do_for_a_wrapped_agent(server):
    def visit(number: int) -> str:
        """Count a visit."""
        return f"Visit {number}."

    server.script(streamed(*PIECES["empty ids"]), "Done.")
    agent = create_agent(server.chat(streaming=True), [visit])
    async with run_expert(wrapping(agent)) as desk:
        assert ((await desk.ask("Hi")).answer, told(server)) == ("Done.", ["Visit 1.", "Visit 2."])


@on(OpenAI, Responses, Anthropic, Bedrock, Gemini, Ollama)
async def test_every_array_has_items(server):
    maps = Expert("maps", "Finds places.")

    @maps.read(scope="use")
    async def near(
        call: Call, point: tuple[float, float], legs: list[tuple[str, int]], notes: list[Any] = ()
    ) -> str:
        """Find the nearest place."""
        return f"Near {point} and {legs}."

    server.script(Says(calls=[("near", {"point": [1.5, 2], "legs": [["a", 1]]})]), "Found.")
    async with run_expert(maps, model=server.chat()) as expert:
        assert (await expert.ask("Hi")).answer == "Found."
    assert "Near (1.5, 2.0) and [('a', 1)]." in json.dumps(server.requests[-1])


@on(BindingAnthropic)
async def test_a_thought_after_a_repair_is_sent_back_with_all_that_it_followed(server, chat, ask):
    visits = [Says(calls=[("visit", {"number": number})]) for number in (1, 2)]
    server.script("", visits[0], "", visits[1], "Done.")
    assert ((await ask(chat)).answer, server.refusals) == ("Done.", [])
    assert json.dumps(server.requests[-1]).count(SIGNATURE) == 2
