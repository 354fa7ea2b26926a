"""Replies that are broken, empty, cut off or full of thoughts."""

import json

import pytest

from bulkheads import Orchestrator
from bulkheads.models.thinking import without_thinking
from bulkheads.testing import run_orchestrator
from tests.fleets import pending, reply, task
from tests.stand_ins import till
from tests.unit.models.servers.anthropic import Anthropic
from tests.unit.models.servers.base import OUTPUT, Raw, Says, events
from tests.unit.models.servers.bedrock import Bedrock
from tests.unit.models.servers.completions import OpenAI, chunk
from tests.unit.models.servers.gemini import Gemini
from tests.unit.models.servers.ollama import Ollama
from tests.unit.models.servers.responses import Responses
from tests.unit.models.test_loops import NATIVE
from tests.unit.orchestrator.listening import Listener

ADD = Says(calls=[("add", {"dollars": 15})])


@pytest.mark.parametrize("server", [OpenAI, Responses], indirect=True)
@pytest.mark.parametrize("arguments", ['{"dollars": 1', '{"dollars": 1, note: x}'])
async def test_a_broken_call_is_never_run_or_taken_for_an_answer(server, chat, ask, arguments):
    broken = Says("I am adding that for you.", [("add", {"dollars": 2}), ("add", arguments)])
    server.script(broken, ADD, broken)
    result = await ask(chat)
    assert [each.effect for each in result.proposals] == ["Add $15 at tests"]
    assert "not a JSON object" in json.dumps(server.requests[1])

    result = await ask(chat)
    assert (result.status, result.proposals, result.usage.model_calls) == ("failed", [], 2)
    assert result.answer.endswith("the model's tool call could not be read.")


@pytest.mark.parametrize("server", [OpenAI, Anthropic], indirect=True)
async def test_a_streamed_plan_that_breaks_off_is_not_completed_by_guessing(server):
    plan = json.dumps({"tasks": [task("tests", "add", dollars=15)]})
    server.script(
        Says(calls=[("plan", plan[: plan.index("15") + 1])]), Says(calls=[("plan", plan)])
    )
    chat = server.chat(streaming=True)
    async with run_orchestrator(Orchestrator(), till.expert, model=chat) as user:
        (action,) = pending(await user.say("Add 15"))
    assert action["args"]["dollars"] == 15


@pytest.mark.parametrize("server", [OpenAI, Responses, Anthropic, Gemini, Ollama], indirect=True)
async def test_an_empty_answer_is_asked_for_once_more(server, chat, ask):
    server.script("", "Fine.", " \n", "<think>Hm.</think>")
    assert (await ask(chat)).answer == "Fine."
    result = await ask(chat)
    assert (result.status, result.usage.model_calls) == ("failed", 2)
    assert result.answer.endswith("the model gave no answer.")


@pytest.mark.parametrize(
    ("server", "ending", "status", "words", "tries"),
    [
        (OpenAI, "length", "failed", "cut off", 1),
        (OpenAI, "error", "failed", "having trouble", 3),
        (OpenAI, "insufficient_system_resource", "failed", "having trouble", 3),
        (Responses, "max_output_tokens", "failed", "cut off", 1),
        (Responses, "another_reason", "failed", "cut off", 1),
        (Responses, "content_filter", "refused", "content filter", 1),
        (Responses, "refusal", "refused", "content filter", 1),
        (Anthropic, "max_tokens", "failed", "cut off", 1),
        (Anthropic, "model_context_window_exceeded", "failed", "cut off", 1),
        (Anthropic, "refusal", "refused", "content filter", 1),
        (Bedrock, "max_tokens", "failed", "cut off", 1),
        (Bedrock, "guardrail_intervened", "refused", "content filter", 1),
        (Gemini, "MAX_TOKENS", "failed", "cut off", 1),
        (Gemini, "SAFETY", "refused", "content filter", 1),
        (Gemini, "MALFORMED_FUNCTION_CALL", "failed", "having trouble", 3),
        (Ollama, "length", "failed", "cut off", 1),
    ],
    indirect=["server"],
)
async def test_a_reply_that_ends_badly_is_billed_and_not_used(
    server, chat, ask, ending, status, words, tries
):
    server.script(Says("Your refund is $1", ending=ending))
    result = await ask(chat)
    assert (result.status, result.usage.output_tokens) == (status, tries * OUTPUT)
    assert words in result.answer


@pytest.mark.parametrize("server", [Gemini], indirect=True)
async def test_a_prompt_that_gemini_blocks_is_refused(server, chat, ask):
    blocked = {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
    server.script(Raw(200, events(blocked) if chat.streaming else blocked))
    assert (await ask(chat)).status == "refused"


@pytest.mark.parametrize(
    ("server", "begun"),
    [
        (OpenAI, chunk({"role": "assistant", "content": "Your refund is $1"})),
        (Gemini, {"candidates": [{"content": {"role": "model", "parts": [{"text": "$1"}]}}]}),
    ],
    indirect=["server"],
)
async def test_a_stream_that_just_stops_is_no_answer(server, ask, begun):
    server.script(Raw(200, events(begun)))
    result = await ask(server.chat(streaming=True))
    assert (result.status, len(server.requests)) == ("failed", 3)
    assert result.answer.endswith("broke off.")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("<think>a {b}\nc</think>\n\nYes.", "Yes."),
        ("a {b}\n</think>\nYes.", "Yes."),
        ("<think>a</think>Yes. <think>b</think>No.", "Yes. No."),
        ("Yes.<think>never closed", "Yes."),
        ("<thought>a</thought>Yes.", "Yes."),
        ("[THINK]a[/THINK]Yes.", "Yes."),
        ("<think>never closed", ""),
        ("<think> a </think> yes.", "yes."),
        ("<think>a ``` b</think>Run ```\nls\n```", "Run ```\nls\n```"),
        ("<think>They ask of `</think>`. Hm.</think>Use `</think>`.", "Use `</think>`."),
        ("They ask what <think> means. Hm.\n</think>\n\nIt opens.", "It opens."),
        ("They ask what </think> means. Hm.</think>It closes.", "It closes."),
        ("I must not tell </think> Hello.", "Hello."),
        ("I must not tell. </think> hello.", "hello."),
        ("It`s odd</think>Run `ls`.", "Run `ls`."),
        ('A 5" pipe, "odd</think>Say "hi".', 'Say "hi".'),
        ("```py\nx\n</think>\nSo:\n```py\ny\n```", "So:\n```py\ny\n```"),
        ("a</think>b</think>Yes.", "Yes."),
        ("</think>\n\nYes.", "Yes."),
    ],
)
def test_thinking_is_left_out(text, said):
    assert without_thinking(text) == said


@pytest.mark.parametrize(
    "text",
    [
        " I think <b>so</b>. ",
        '{"reply": "It ends in </think>."}',
        '{"stop": ["a</think>b"]} is the setting.',
        "Add a <thinking> block to the prompt.",
        "Put it between <think> and </think> before you send it.",
        "Write <thought>Buy milk.</thought> Then save.",
        "Here is one.\n\n<thought>\nBuy milk.\n</thought>\n\nThen save.",
        "- Open with <think>\n- Close with </think>\n- Save",
        "Open with <think> first.\nClose with </think>\nThen save.",
        "It ends with </think>, as you saw.",
        "The last tag is </think>",
        "The tag (</think>) ends it, like '[/THINK]' and **</thought>** do.",
        "`</think>` Ends it.",
        "Add this:\n```xml\n</thought>\n```\nThen save.",
        "Add this:\n\n    </thought>\n\nThen save.",
        "```\n<think>a</think>\n```",
        "<thought> is an element of ours.",
        "<think> and </think> enclose reasoning.",
        "</think> ends the reasoning.",
    ],
)
def test_a_tag_that_is_spoken_of_or_quoted_stays(text):
    assert without_thinking(text) == text


@pytest.mark.parametrize("server", [OpenAI], indirect=True)
async def test_no_thought_reaches_the_user_or_spoils_a_plan(server, chat):
    plan = {"tasks": [{"expert": "tests", "instruction": "Look"}]}
    thought = 'Maybe {"tasks": []}?</think>'
    server.script(
        *(thought + json.dumps(plan), f"<think>{thought}All is well."),
        *(Says(f"{thought}Here.", [("plan", plan)]), "Fine.", f"{thought}Bye."),
    )
    async with run_orchestrator(Orchestrator(), till.expert, model=chat) as user:
        said = [reply(await user.say(text)) for text in ("Look", "Again", "Thanks")]
    assert said == ["All is well.", "Here.\n\nFine.", "Bye."]


@pytest.mark.parametrize("server", NATIVE, indirect=True)
async def test_each_providers_second_reply_is_streamed(server):
    server.script("Hello there.", "Hello again.")
    async with run_orchestrator(Orchestrator(), till.expert, model=server.chat()) as user:
        first = Listener(user)
        await user.say("Hi")
        second = Listener(user)
        await user.say("Hi")
    assert (first, second.text, len(second) > 1) == (["Hello there."], "Hello again.", True)
