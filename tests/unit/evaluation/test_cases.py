"""Reading a file of cases, and the command's refusals before it starts anything."""

import json

import pytest
from typer.testing import CliRunner

from benchmarks import scenarios
from bulkheads.errors import BulkheadsError
from bulkheads_tools.checks.evaluation.cases import read_cases
from bulkheads_tools.checks.evaluation.conversations import waves
from bulkheads_tools.cli import app
from tests.fleets import ROOT

REQUEST = {"request": "Hi", "experts": []}
TURNS = {"turns": [{"say": "Hi"}]}
WRITE = {"expert": "orders", "operation": "cancel_order"}


@pytest.fixture
def file(tmp_path):
    def write(*cases):
        path = tmp_path / "cases.jsonl"
        path.write_text("\n".join(c if isinstance(c, str) else json.dumps(c) for c in cases))
        return path

    return write


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        (REQUEST | {"answer": "WRONG"}, "answer: No such field"),
        ({"requst": "Hi", "experts": []}, "requst: No such field"),
        (TURNS | {"tells": ["1"]}, "tells: No such field"),
        (TURNS | {"experts": []}, "experts: No such field"),
        ({"turns": [{"say": "Hi", "sey": 1}]}, "turns.0.sey: No such field"),
        (TURNS | {"writes": [WRITE | {"args": {}}]}, "writes.0.args: No such field"),
        ({"turns": [{"say": "Hi", "decide": "approve"}]}, "either `say` or `decide`"),
        ({"turns": [{"decide": "yes"}]}, "'approve' or 'reject'"),
        (TURNS | {"scenario": "Ask."}, "one of `request`, `turns` and `scenario`"),
        ({"tell": ["1"]}, "one of `request`, `turns` and `scenario`"),
        (TURNS | {"never": ["$"]}, "never.0: it needs a word or a number"),
        (TURNS | {"id": "../up"}, "id: "),
        (TURNS | {"id": "1"}, "An earlier case has the id '1'"),
        (REQUEST, "give each kind a file"),
        ("[]", "Write an object"),
        ("{oops", "not JSON"),
        ("[", "one object on one line"),
        (REQUEST | {"request": " "}, "request: it is empty"),
        (REQUEST | {"experts": ["orders."]}, "experts.0: 'orders.' cannot name an expert"),
    ],
)
def test_a_wrong_case_is_refused_with_its_line_and_its_fault(file, case, fault):
    with pytest.raises(BulkheadsError, match="line 3, is wrong") as raised:
        read_cases(file(TURNS, "", case), "eval", "customer")
    assert fault in str(raised.value)


@pytest.mark.parametrize(
    ("case", "options", "fault"),
    [
        (REQUEST, ["--repeats", "2"], "--repeats is for conversations"),
        (REQUEST, ["--import", "orders=db.json"], "--import is for conversations"),
        ({"scenario": "Ask."}, [], "--customer-model"),
        (TURNS, ["--import", "db.json"], "SERVICE=PATH"),
        (TURNS, ["--import", "ordrs=db.json"], "no service 'ordrs'"),
        (TURNS, ["--transcripts", str(ROOT / "Makefile")], "Cannot make"),
    ],
)
def test_wrong_options_are_refused(file, monkeypatch, case, options, fault):
    monkeypatch.setattr("bulkheads_tools.cli.terminal.load_dotenv", lambda _: None)
    monkeypatch.setattr("bulkheads_tools.cli.evaluate.exit_on_signals", lambda: None)
    monkeypatch.setenv("BULKHEADS_WORKSPACE", str(ROOT))
    monkeypatch.setattr("bulkheads_tools.cli.evaluate.Conversation", None)  # reach no real fleet
    with pytest.raises(BulkheadsError, match=fault):
        CliRunner().invoke(app, ["eval", str(file(case)), *options], catch_exceptions=False)


def test_stray_spaces_and_the_letter_case_of_a_keyword_change_nothing(file):
    def read(case):
        cases = read_cases(file(case), "eval", "customer")
        return [*cases.requests, *cases.conversations.values()]

    clean = {"user": "al", "turns": [{"decide": "approve"}], "writes": [WRITE]}
    typed = {"user": " al ", "turns": [{"decide": "Approve "}]}
    assert read(typed | {"writes": [WRITE | {"expert": "Orders"}]}) == read(clean)
    assert read(REQUEST | {"experts": [" Orders"]})[0].experts == ["orders"]


def test_no_wave_has_a_user_twice(file):
    cases = read_cases(file(TURNS, TURNS | {"user": "bo"}, TURNS), "al", "customer")
    made = waves(cases.conversations.values(), repeats=2)
    assert [[(case.id, repeat) for case, repeat in wave] for wave in made] == [
        [("1", 1), ("2", 1)],
        [("1", 2), ("2", 2)],
        [("3", 1)],
        [("3", 2)],
    ]


def test_the_draws_of_scenarios_share_no_case_and_avoid_repeating_a_customer():
    cases = [{"id": str(n), "user": user} for n, user in enumerate("aaaaaabbcc")]
    first, second, third = (scenarios.draw(cases, n, seed=1, size=3) for n in (1, 2, 3))
    users = ["".join(sorted(case["user"] for case in each)) for each in (first, second, third)]
    assert users == ["abc", "abc", "aaa"]
    assert len({case["id"] for case in first + second + third}) == 9
    assert first == scenarios.draw(cases, 1, seed=1, size=3)


def test_a_scenario_expects_only_the_steps_that_the_shop_accepts(tmp_path, file):
    steps = [{"operation": op, "arguments": {}, "accepted": op == "b"} for op in "ab"]
    scenario = {"id": "7", "customer": "al", "scenario": "Ask.", "tell": ["1.50"]}
    (tmp_path / "cases.jsonl").write_text(json.dumps({"id": "7", "steps": steps}))
    (tmp_path / "scenarios.jsonl").write_text(json.dumps(scenario))
    case = read_cases(file(*scenarios.read_cases(tmp_path)), "eval", "customer").conversations[1]
    assert (case.user, case.tell, [each.operation for each in case.writes]) == (
        "al",
        ["1.50"],
        ["b"],
    )
