"""An expert's agent against a real OpenAI client and a scripted server."""

import pytest

from bulkheads import Task
from bulkheads.testing import ScriptedModel, run_expert
from tests.envelopes import send_with
from tests.stand_ins import till

error, ended = ScriptedModel.error, ScriptedModel.ended


@pytest.fixture(scope="module")
async def expert(model_server):
    async with run_expert(till.expert, model=model_server) as harness:
        yield harness


@pytest.mark.parametrize("status", [408, 429, 500, 503])
async def test_a_passing_error_is_retried_and_counted(expert, model, status):
    model.script(error(status, retry_after=0), "Fine.")
    result = await expert.ask("Hi")
    assert (result.answer, result.usage.model_calls) == ("Fine.", 2)


@pytest.mark.parametrize(
    ("answer", "calls", "status", "words"),
    [
        (error(429, retry_after=0), 3, "failed", "limiting our requests"),
        (error(429, retry_after=600), 1, "failed", "limiting our requests"),
        (error(429, "insufficient_quota"), 1, "failed", "quota is used up"),
        (error(500, retry_after=0), 3, "failed", "having trouble"),
        (error(401), 1, "failed", "did not accept this service's key"),
        (error(404), 1, "failed", "HTTP 404"),
        (ended("Your refund is $1", "length"), 1, "failed", "cut off"),
        (ended("", "content_filter"), 1, "refused", "content filter"),
        (error(400, "content_filter"), 1, "refused", "content filter"),
        (error(400, "context_length_exceeded"), 1, "refused", "too long"),
    ],
)
async def test_a_lasting_error_ends_in_plain_words(expert, model, answer, calls, status, words):
    model.script(lambda _: answer)
    result = await expert.ask("Hi")
    assert (result.status, result.usage.model_calls, len(model.requests)) == (status, calls, calls)
    assert words in result.answer
    assert not any(private in result.answer for private in ("scripted", "127.0.0.1", "refund"))


async def test_a_runaway_agent_meets_its_budget_before_its_recursion_limit(expert, model):
    model.script(lambda _: model.tools(("visit", {})))
    result = await send_with(expert, Task(expert="tests", instruction="Go"), max_model_calls=40)
    assert (result.status, len(model.requests)) == ("skipped", 40)
    assert "budget of model calls" in result.answer
