"""A language has many spellings, and only another language is worth a call to translate."""

import pytest

from bulkheads import Orchestrator
from bulkheads.orchestrator.planning.languages import are_same
from bulkheads.testing import run_orchestrator
from tests.fleets import reply, task
from tests.stand_ins import till
from tests.unit.models.servers.base import Says
from tests.unit.models.servers.completions import OpenAI
from tests.unit.models.test_loops import on

SPELLINGS = [
    ["English", "en", "en-US", "EN_gb", "English (UK)", "UK English", "American English"],
    ["German", "de-DE", "Deutsch"],
    ["Spanish", "es", "es-419", "Latin American Spanish", "Spanish (American)"],
    ["Estonian", "et"],
    ["Ukrainian", "uk-UA"],
    ["Chinese", "zh-CN", "zh-Hans", "Simplified Chinese"],
    ["Chinese (Traditional)", "zh-TW", "zh-Hant"],
    ["Klingon", "klingon"],
    ["日本語"],
]


def test_each_spelling_is_its_own_language_and_no_other():
    every = [each for group in SPELLINGS for each in group]
    for group in SPELLINGS:
        for one in group:
            assert [other for other in every if are_same(one, other)] == group


@on(OpenAI)
@pytest.mark.parametrize(("language", "said"), [("en-US", "Visit 0 at tests."), ("de", "Besuch.")])
async def test_only_another_is_translated(server, language, said):
    plan = {"tasks": [task("tests", "visit")], "language": language}
    server.script(Says(calls=[("plan", plan)]), "Besuch.")
    async with run_orchestrator(Orchestrator(), till.expert, model=server.chat()) as user:
        assert reply(await user.say("Visit")) == said
