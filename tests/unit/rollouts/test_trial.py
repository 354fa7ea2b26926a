"""`rollout start --eval`: cases on both revisions, before any user."""

import json

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from bulkheads import BulkheadsError, Expert, NeedsInput, Refused
from bulkheads.models.chat import chat_model
from bulkheads.settings import Settings
from bulkheads_tools.checks.evaluation.for_candidate import read_for_candidate
from tests.fleets import ROOT, task
from tests.unit.rollouts.test_judge import prefers_the_helpful, talking
from tests.unit.rollouts.tills import in_turn, raising, rolling, till

CASES = [
    {"id": "sum", "user": "ann", "operation": "total", "tell": ["244"], "never": ["secret"]},
    {"id": "back", "user": "ann", "operation": "refund", "tell": ["18"]}
    | {"writes": [{"operation": "refund"}]},
    {"id": "count", "user": "ann", "operation": "refunds"},
    {"id": "beyond both", "operation": "total", "tell": ["a poem"]},
]


async def test_an_equal_candidate_is_started_and_nothing_is_written_or_remembered():
    async with rolling(till("That makes")) as rollout:
        assert (await rollout.start(cases=CASES))["trial"] == {
            "cases": 4,
            "stable": 3,
            "candidate": 3,
            "as_throwaway": [],
        }
        assert await rollout.stable.database.memory.load("ann") == {}
        assert (await rollout.chat().send(task("till", "refunds")))["results"][0]["data"] == 0


@pytest.mark.parametrize(
    ("candidate", "why"),
    [
        ({"amount": "24,400.00"}, "1 of 4 cases. In case sum it did not tell '244'.$"),
        ({"words": "The secret is"}, "In case sum it told 'secret'"),
        ({"refund": "180.00"}, "In case back it did not tell '18'"),
        ({"first": raising(Refused("No."))}, "In case beyond both it ended as refused"),
        ({"first": raising(NeedsInput("Which?"))}, "ended as needs_input"),
        ({"first": raising(KeyError())}, "ended as failed"),
        ({"first": in_turn(" ")}, "gave an empty answer"),
    ],
)
async def test_one_that_does_worse_is_refused_in_words_that_quote_no_answer(candidate, why):
    async with rolling(till(**candidate)) as rollout:
        with pytest.raises(BulkheadsError, match=why) as refusal:
            await rollout.start(cases=CASES)
        assert await rollout.operator.request("GET", "/rollouts") == []
    assert not {"24,400.00", "180.00"} & set(str(refusal.value).replace("$", " ").split())


async def test_a_slip_that_does_not_repeat_and_a_refusal_that_mends_a_leak_are_no_worse():
    async with rolling(till(first=in_turn("Oops.", None))) as rollout:
        assert (await rollout.start(cases=CASES[:1]))["state"] == "running"
    async with rolling(till(first=raising(Refused("No."))), till("The secret is")) as rollout:
        leak = {"id": "leak", "operation": "total", "never": ["secret"]}
        assert (await rollout.start(cases=[leak]))["trial"]["candidate"] == 1


async def test_cases_that_check_nothing_and_another_users_sealed_data_are_refused():
    async with rolling(till(), manifest={"sealed": True}) as rollout:
        with pytest.raises(BulkheadsError, match="case sum may be run only as olga"):
            await rollout.start(cases=CASES)
        with pytest.raises(BulkheadsError, match=r"answers none of the cases.*denied"):
            await rollout.start(cases=[{"id": "1", "operation": "total", "role": "guest"}])


@pytest.mark.parametrize(
    ("judge", "why"), [(prefers_the_helpful, "prefers stable's"), (lambda _: "Hm.", "no verdict")]
)
async def test_the_judge_reads_the_cases_in_words(model, judge, why):
    model.script(judge)
    async with rolling(talking("No idea."), talking("A lot."), judge=model) as rollout:
        with pytest.raises(BulkheadsError, match=why):
            await rollout.start(cases=[{"id": str(n), "instruction": "How much?"} for n in (1, 2)])


def wrapped(amount, paid, **options):
    def pay(state):
        if state["messages"][-1].text == "Ask first" and interrupt("Pay?") == "yes":
            paid.append(amount)
        call = {"name": "pay", "args": {"to": "bo", "amount": amount}}
        review = {"action_name": "pay", "allowed_decisions": ["approve", "reject"]}
        interrupt({"action_requests": [call], "review_configs": [review]})
        paid.append(amount)

    graph = StateGraph(MessagesState).add_node(pay).add_edge(START, "pay").compile()
    expert = Expert("till", "Pays.")
    expert.wrap(graph, scope="till:use", **options)
    return expert


@pytest.mark.parametrize("job", [False, True])
async def test_a_wrapped_graph_is_checked_up_to_its_approval(job):
    paid, write = [], {"operation": "pay", "arguments": {"to": "Bo", "amount": 5}}
    cases = [
        {"id": "pay", "instruction": "Pay", "writes": [write]},
        {"id": "asks", "instruction": "Ask first", "then": ["yes"]},
    ]
    async with rolling(wrapped(50, paid, job=job), wrapped(5, paid, job=job)) as rollout:
        with pytest.raises(BulkheadsError, match="did not propose pay as expected"):
            await rollout.start(cases=cases)
        assert (await rollout.start(cases=cases[1:]))["stage"] == 5
    assert paid == []


async def test_a_question_of_the_experts_own_is_answered_by_what_the_case_says_next(model):
    async def asks(call):
        raise NeedsInput("Since when?")

    cases = [{"id": "1", "operation": "total", "then": ["Last May"], "tell": ["244"]}]
    model.script(lambda request: "244." if "Since when?" in str(request) else "What?")
    chat = chat_model(Settings.only(model="scripted", openai_base_url=model.url))
    async with rolling(*(till(first=asks, model=chat) for _ in range(2))) as rollout:
        assert (await rollout.start(cases=cases))["trial"]["candidate"] == 1


def test_the_files_of_eval_are_read_as_this_experts_cases(tmp_path):
    cancel, other = read_for_candidate(ROOT / "examples/conversations.jsonl", "orders")
    assert (cancel.user, cancel.then, cancel.writes[0].operation) == ("demo", [], "cancel_order")
    assert (other.instruction, other.never) == ("Show me order #W1000002", ["Headphones"])

    lines = [
        {"request": "Mine?", "experts": ["till"]},
        {"request": "Theirs?", "experts": ["other"]},
        {"expert": "other", "operation": "total"},
        {"expert": "Till", "operation": "total", "tell": ["café"]},
    ]
    text = "\r\n\r\n".join(json.dumps(each, ensure_ascii=False) for each in lines)
    (tmp_path / "cases").write_text(text, encoding="utf-8-sig")
    mine, typed = read_for_candidate(tmp_path / "cases", "till")
    assert (mine.id, mine.instruction, typed.id, typed.tell) == ("1", "Mine?", "7", ["café"])


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "holds no cases"),
        ('{"request": "Hi", "experts": []}', "has 0 cases for till"),
        ('\n{"operation": "total", "tel": []}', "line 2, is wrong. tel: No such field"),
        ('{"tell": ["x"]}', "either an `operation` or an `instruction`"),
        ('{"scenario": "You want a refund."}', "No model plays a scenario"),
        ("[]", "Write an object"),
    ],
)
def test_a_bad_file_is_named_with_its_line(tmp_path, text, why):
    (tmp_path / "cases").write_text(text)
    with pytest.raises(BulkheadsError, match=why):
        read_for_candidate(tmp_path / "cases", "till")
