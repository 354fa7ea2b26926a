"""Tasks in words: the judge, and what is compared without one."""

import json

import pytest
from langchain.agents.middleware import PIIMiddleware
from langchain_core.language_models import GenericFakeChatModel

from bulkheads import BulkheadsError
from tests.unit.rollouts.tills import ASK, USERS, rolling, till, verdict


class Talker(GenericFakeChatModel):
    def bind_tools(self, *_, **__):
        return self


def talking(*answers):
    return till(model=Talker(messages=iter(answers * 1000)))


def prefers_the_helpful(request):
    pair = json.loads(request["messages"][-1]["content"])
    a, b = ("No idea" not in pair[side]["answer"] for side in "AB")
    return f"One helps.\n**{'TIE' if a == b else 'A' if a else 'B'}**"


async def test_a_candidate_that_clearly_loses_is_rolled_back_and_the_judges_bill_is_shown(model):
    model.script(prefers_the_helpful)
    async with rolling(talking("No idea."), talking("A lot."), judge=model) as rollout:
        await rollout.start(auto=True, stage_seconds=0, example_seconds=60)
        for _ in range(3):
            status = await rollout.use(ASK)
        examples = await rollout.operator.request("GET", "/rollouts/till/examples")
        metrics = rollout.admin.metrics.scrape().decode()
    assert (status["state"], status["stage"]) == ("rolled_back", "shadow")
    assert "lost 18, won 0" in status["reason"]
    assert status["evidence"]["judge"]["model_calls"] == model.usage["model_calls"] == 36
    assert 'model_calls_total{expert="orchestrator",revision="judge"} 36' in metrics
    assert [each["candidate"]["answer"] for each in examples] == ["No idea."] * 3


@pytest.mark.parametrize("judge", [prefers_the_helpful, lambda _: "A", lambda _: "B"])
async def test_other_words_pass_even_before_a_judge_that_favours_one_place(model, judge):
    model.script(judge)
    async with rolling(talking("Plenty."), talking("A lot."), judge=model) as rollout:
        await rollout.start()
        status = await rollout.use(ASK)
    assert (verdict(status)[0], status["evidence"]["judge"]["read"]) == ("pass", len(USERS))


@pytest.mark.parametrize("reply", ["I like a lot of both.", 401])
async def test_a_judge_that_gives_no_verdict_clears_nobody(model, reply):
    model.script(lambda _: model.error(reply) if reply == 401 else reply)
    async with rolling(talking("No idea."), talking("A lot."), judge=model) as rollout:
        await rollout.start()
        outcome, reason = verdict(await rollout.use(ASK))
    assert (outcome, "has read 0" in reason) == ("wait", True)


async def test_the_judge_is_behind_the_orchestrators_middleware_and_spared_equal_answers(model):
    model.script(prefers_the_helpful)
    options = {"judge": model, "middleware": [PIIMiddleware("email")]}
    async with rolling(talking("Hi.", "Ask a@b.com"), talking("Hi."), **options) as rollout:
        await rollout.start()
        await rollout.use(ASK, users=["ann"])
        assert model.requests == []
        await rollout.use(ASK, users=["bob"])
    assert ["REDACTED" in str(each) and "a@b" not in str(each) for each in model.requests] == [1, 1]


async def test_a_sealed_experts_answers_reach_no_judge_and_no_example(model):
    sealed = {"judge": model, "manifest": {"sealed": True}}
    async with rolling(talking("It is 9."), talking("It is 8."), **sealed) as rollout:
        with pytest.raises(BulkheadsError, match="sealed, so no examples"):
            await rollout.start(example_seconds=60)
        await rollout.start(cases=[{"id": "1", "instruction": "How much?"}])
        status = await rollout.use(ASK)
    assert model.requests == []
    assert status["evidence"]["unaccepted"] == ["instructions: figures in answer"]


@pytest.mark.parametrize(
    ("new", "kinds"),
    [
        (["In all, $244.00.", "You spent $244.00 on 3 days."], []),
        (["In all, $24,400.00."], ["instructions: figures in answer"]),
    ],
)
async def test_with_no_judge_a_models_words_are_free_and_its_figures_are_not(new, kinds):
    old = talking("It is $244.00.", "That was $244.00, on 3 days.", "Just $244.00.")
    async with rolling(talking(*new), old) as rollout:
        await rollout.start()
        for user in USERS:
            status = await rollout.use(ASK, users=[user])
    assert status["evidence"]["unaccepted"] == kinds


async def test_the_judge_has_options_and_traits_of_its_own(model):
    model.script(lambda _: "TIE")
    own = {"temperature": 0.5, "metadata": {"bulkheads_traits": {"system_role": False}}}
    settings = {"judge_model_options": own}
    async with rolling(
        talking("Few."), talking("Many."), judge=model, settings=settings
    ) as rollout:
        await rollout.start(stage_seconds=0)
        await rollout.use(ASK)
    sent = model.requests[0]
    assert (sent["temperature"], [each["role"] for each in sent["messages"]]) == (0.5, ["user"])
