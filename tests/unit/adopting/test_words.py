"""A customer reads words, and the planner reads each result once."""

import pytest

from bulkheads import Expert, Orchestrator
from bulkheads.testing import run_orchestrator
from tests.both_ways import BOTH_WAYS
from tests.fleets import pending, reply, task
from tests.unit.adopting.bank import chat_with_bank, refund, system
from tests.unit.orchestrator.talk import look, plan, prompt

pytestmark = BOTH_WAYS

LAID_OUT = "Done: Refund\n- Dollars: 5\n\nreceipt: R-177"


async def refunded(chat, **more):
    await chat.say("Refund $5", **more)
    return await chat.decide("approve")


async def test_the_planner_words_a_result_under_a_line_that_it_cannot_leave_out(model):
    model.script(plan(refund(5)), "Nothing has happened.")
    async with chat_with_bank(model) as chat:
        assert reply(await refunded(chat)) == "Done: Refund (Dollars: 5)\n\nNothing has happened."
    assert prompt(model.requests[1]).count("R-177") == 1


@pytest.mark.parametrize("planner", ["fails", "says nothing", "repeats the write"])
async def test_a_result_that_the_planner_does_not_word_is_laid_out(model, planner):
    then = {"fails": model.error(400), "says nothing": plan(), "repeats the write": plan(refund(5))}
    model.script(plan(refund(5)), then[planner])
    async with chat_with_bank(model) as chat:
        output = await refunded(chat)
    assert (reply(output), pending(output), chat.paid) == (LAID_OUT, [], [5])


async def test_writes_in_a_row_are_named_in_words_and_their_results_are_worded_at_the_end(model):
    def book(seat: int, legs: list[dict]) -> dict:
        """Book a trip."""
        return {"receipt": f"R-{seat}77"}

    expert = Expert("trips", "Books trips.")
    expert.tools([book], reads=[], read_scope="read", write_scope="write")
    trips = [task("trips", "book", seat=n, legs=[{"to": "Oslo"}]) for n in (1, 2, 3)]
    chain = [each | {"id": f"t{n}", "after": [f"t{n - 1}"][:n]} for n, each in enumerate(trips)]
    model.script(plan(*chain), "It is.")
    async with run_orchestrator(Orchestrator(), expert, model=model) as chat:
        first, second = await chat.say("Three trips"), await chat.decide("approve")
        await chat.say("Is it safe?")
    assert reply(first).endswith("the rest: Book (Seat: 2); Book (Seat: 3).")
    assert reply(second).startswith("Done: Book (Seat: 1)\n\nWaiting for your approval")
    assert prompt(model.requests[1]).count("R-177") == 1


async def test_a_replaced_proposal_is_named_on_one_line(model):
    model.script(plan(refund(5)), plan(refund(6)))
    async with chat_with_bank(model) as chat:
        await chat.say("Refund $5")
        assert "it was not done: Refund (Dollars: 5). If" in reply(await chat.say("No, $6"))


async def test_a_sealed_result_is_laid_out_and_no_model_reads_it(model):
    model.script(plan(refund(5)), "Hello.")
    async with chat_with_bank(model, {"sealed": True}) as chat:
        assert reply(await refunded(chat)) == LAID_OUT
        await chat.say("Hi")
    assert "R-177" not in prompt(model.requests[-1])


async def test_a_retry_tells_the_same_words_with_no_model_and_no_write(model):
    model.script(plan(refund(5)), "Your receipt is R-177.")
    async with chat_with_bank(model) as chat:
        first = await refunded(chat, idempotency_key="k")
        again = await chat.chat().say("Refund $5", idempotency_key="k")
    assert (reply(again), chat.paid, len(model.requests)) == (reply(first), [5], 2)


async def test_the_planner_may_correct_a_write_that_its_tool_refuses_after_approval(model):
    model.script(plan(refund(13)), plan(refund(12)), "Thanks.")
    async with chat_with_bank(model) as chat:
        corrected = await refunded(chat)
        await chat.decide("approve")
    assert reply(corrected).startswith("We never pay $13.\n\nWaiting for your approval: Refund")
    assert chat.paid == [12]


async def test_the_planner_is_told_its_user_and_gets_a_read_once(model):
    model.script(look(task("bank", "total")), "It is $40.")
    async with chat_with_bank(model) as chat:
        await chat.chat("ann lee").say("My total?")
    assert system(model.requests[0]).endswith("User ann lee")
    assert model.requests[1]["messages"][-1]["content"] == "t1 ok: {of: ann lee, dollars: 40}"


@pytest.fixture
async def phone(model):
    def numbered(n):
        def setting() -> str:
            """Show a setting for missed call messages."""

        setting.__name__ = f"setting_{n}"
        return setting

    def check_voicemail() -> str:
        """Play what callers have recorded."""
        return "Kim called."

    tools = [*map(numbered, range(149)), check_voicemail]
    expert = Expert("phone", "Runs the telephone.")
    expert.tools(tools, reads=[t.__name__ for t in tools], read_scope="r", write_scope="w")
    async with run_orchestrator(Orchestrator(), expert, model=model) as chat:
        yield chat


async def test_the_planner_can_ask_for_signatures_and_its_prefix_stays(phone, model):
    model.script(plan(describe=["phone"]), plan(task("phone", "check_voicemail")), "Hello.")
    assert reply(await phone.say("Any missed call messages?")) == "Kim called."
    await phone.say("Thanks")
    first, second, third = model.requests
    assert "check_voicemail" not in prompt(first)
    assert "(130 operations are not shown)" in system(first)
    assert "check_voicemail() Play what callers" in second["messages"][-1]["content"]
    assert (second["tools"], second["messages"][:2]) == (first["tools"], first["messages"])
    assert third["messages"][3]["content"] == second["messages"][3]["content"]
    assert prompt(third).count("setting_140()") == 1


async def test_a_plan_that_asks_for_an_unknown_expert_is_repaired(phone, model):
    model.script(plan(describe=["fax"]), "Hello.")
    assert reply(await phone.say("Hi")) == "Hello."
    assert "`describe` names 'fax'" in prompt(model.requests[1])
