"""A reply that speaks of tags, or shows JSON, is not taken for a thought or a plan."""

import json

import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from bulkheads import Expert, Orchestrator
from bulkheads.testing import run_orchestrator
from tests.fleets import reply, task
from tests.unit.orchestrator.conftest import till_fleet
from tests.unit.orchestrator.listening import Listener, earn_trust, slowly, words
from tests.unit.orchestrator.talk import plan
from tests.unit.orchestrator.wallet import wallet

VISIT = json.dumps(task("alpha", "visit"))
PLAN = f'{{"tasks": [{VISIT}]}}'
SHOWS_JSON = [
    '{"timeout": 30} goes in the settings file.',
    '{"timeout": 30}',
    '{"language": "python"}',
    '{"reply": "ok", "status": 200}',
    '{"tasks": ["buy milk", "call Ann"]}',
    '{"tasks": [{"title": "Buy milk"}]}',
    '```json\n{"port": 80}\n```',
    "```jinja\n{{ name }}\n```",
    "{name} is replaced by the customer's name.",
    'Send {"tasks": ...} and you get {"reply": ...} back.',
    '{"reply": "Hi"} is what the webhook returns.',
    'The webhook returns:\n```json\n{"reply": "Hi"}\n```',
    f"I would write {PLAN} to visit.",
    f"A plan looks like this:\n```json\n{PLAN}\n```",
]


@pytest.mark.parametrize("text", SHOWS_JSON)
async def test_json_that_is_no_plan_arrives_whole(till, model, text):
    await earn_trust(till, model)
    model.script(text, text)
    assert reply(await till.say("Show me")) == text
    heard = Listener(till)
    assert reply(await till.say("Again")) == heard.text == text


@pytest.mark.parametrize(
    "text",
    [
        f"I will look for ann@example.com.\n{PLAN}",
        f"```json\n{PLAN}\n```\nThat visits alpha.",
        f"<tool_call>{PLAN}</tool_call>",
        f"<think>Maybe {{}}?</think>{PLAN}",
    ],
)
async def test_a_plan_with_words_around_it_runs(till, model, text):
    model.script(text)
    assert reply(await till.say("Visit")) == "Visit 0 at alpha."


@pytest.mark.parametrize(
    "text",
    [
        PLAN[:-5],
        '{"tasks": [',
        '{"tasks": "visit"}',
        '{"reply": "She said "hi" to me"}',
        PLAN.replace('"', "'"),
        f'{PLAN}, "then": "show"}}',
        f"{PLAN}\n{PLAN}",
        f"Here is what I will do:\n{PLAN.replace('alpha', 'nobody')}",
        f"[{VISIT}, {VISIT}]",
        f'{{"name": "plan", "arguments": {PLAN}',
    ],
)
async def test_a_broken_plan_in_text_is_repaired(till, model, text):
    model.script(text, PLAN)
    assert reply(await till.say("Visit")) == "Visit 0 at alpha."
    assert len(model.requests) == 2


async def test_a_model_that_was_asked_for_json_must_write_a_plan_or_prose(model):
    prose = 'Send {"reply": "Hi"} to greet.'
    model.script({"answer": "Hello."}, 'My answer follows.\n{"reply": "Hello."}', prose)
    async with till_fleet(model, settings={"plan_format": "text"}) as chat:
        assert [reply(await chat.say("Hi")) for _ in range(2)] == ["Hello.", prose]


async def test_a_reply_about_tags_is_whole_whoever_writes_it(model):
    pieces = ["Open it with <tho", "ught>, and close it with `</think>`.\n\n}\n\n}"]
    text, desk = "".join(pieces), Expert("desk", "Helps with computers.")
    desk.wrap(create_agent(ChatOpenAI(model="a", base_url=model.url, api_key="a")), scope="desk")
    leads = [
        [],
        [plan(words("wallet"))],
        [plan(words("desk"))],
        [plan(words("wallet"), language="German"), "Good."],
    ]
    async with run_orchestrator(Orchestrator(), wallet(), desk, model=model) as fleet:
        await earn_trust(fleet, model, "wallet", "desk")
        for lead in leads:
            chat = fleet.chat()
            model.script(*lead, text)
            assert reply(await chat.say("How?")) == text
            heard = Listener(chat)
            model.script(*lead, model.writing(slowly("So.\n\n", *pieces)))
            assert reply(await chat.say("How?")) == heard.text == f"So.\n\n{text}"
            assert heard[0] == "So.\n\n"
