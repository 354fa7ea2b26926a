"""`bulkheads advise`, with no fleet."""

import json
from itertools import product

import pytest
from typer.testing import CliRunner

from benchmarks import workload
from bulkheads import BulkheadsError, Expert, Orchestrator
from bulkheads.testing import ScriptedModel, run_orchestrator
from bulkheads_tools.advisor.bill import ONE_AGENT, Case, bill, break_even
from bulkheads_tools.advisor.tools import Tools, estimate_tokens, measure_tools
from bulkheads_tools.cli import app

YES = ["--contexts", "--permissions", "--failures"]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOL = {"name": "weather", "description": "查询天气 Today's weather."}


def run(*arguments, typed=None):
    return CliRunner().invoke(app, ["advise", *map(str, arguments)], typed, catch_exceptions=False)


def advise(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


@pytest.mark.parametrize("answers", list(product([True, False], repeat=3)))
def test_three_yeses_split_none_do_not_and_the_rest_wait(answers):
    flags = [flag if yes else f"--no-{flag[2:]}" for flag, yes in zip(YES, answers, strict=True)]
    assert advise(*flags)["verdict"] == ["do not split", "wait", "wait", "split"][sum(answers)]


def test_mostly_wide_requests_turn_a_split_into_a_wait():
    assert advise(*YES, "--widths", "1:50,2:30,3:20")["verdict"] == "split"
    wide = advise(*YES, "--widths", "1=.4, 5=.6")
    assert (wide["verdict"], wide["case"]["experts"]) == ("wait", 5)
    assert "60%" in wide["reason"]


@pytest.mark.parametrize(
    ("symptom", "cure"),
    [("tools", "gateway"), ("rules", "skills"), ("steps", "subgraphs"), ("history", "trim")],
)
def test_a_symptom_gets_its_cheaper_cure(symptom, cure):
    (named,) = advise(*YES, "--symptom", symptom)["cures"].values()
    assert cure in named


def test_it_asks_for_what_the_flags_left_out_and_draws_the_bill():
    shown = run("--no-failures", typed="y\nn\nsteps\n30\n\n").stdout
    assert "Must failures" not in shown
    for expected in ("Wait.", "subgraphs", "30 tools of 220 tokens", "█ 1.00×", "up to width"):
        assert expected in shown


def test_the_same_tools_measure_the_same_in_any_format(tmp_path):
    formats = [
        [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}] * 2,
        {"tools": [{"type": "function", **TOOL, "parameters": SCHEMA}] * 2},
        {"jsonrpc": "2.0", "result": {"tools": [TOOL | {"inputSchema": SCHEMA}] * 2}},
    ]
    cases = []
    for listed, encoding in zip(formats, ["utf-8", "utf-8-sig", "utf-8"], strict=True):
        (tmp_path / "tools.json").write_text(json.dumps(listed, ensure_ascii=False), encoding)
        cases.append(advise(*YES, "--tools", tmp_path / "tools.json")["case"])
    assert cases[0] == cases[1] == cases[2]
    assert (cases[0]["tools"]["count"], cases[0]["experts"]) == (2, 2)
    assert cases[0]["tools"]["signature_tokens"] < cases[0]["tools"]["schema_tokens"] < 80


def test_the_break_even_is_where_the_bills_cross():
    def cheaper(tools, width):
        case = Case(Tools(tools), experts=4, history_tokens=2_000)
        return (
            bill("supervisor", case, {width: 1}).billed < bill(ONE_AGENT, case, {width: 1}).billed
        )

    even = break_even("supervisor", Case(Tools(60), experts=4, history_tokens=2_000), {2: 1})
    assert [cheaper(60, even["up_to_width"] + more) for more in (0, 1)] == [True, False]
    assert [cheaper(even["from_tools"] - fewer, 2) for fewer in (0, 1)] == [True, False]
    never = break_even("supervisor", Case(Tools(1), experts=1), {1: 1})
    assert never == {"up_to_width": None, "from_tools": None}


def test_caching_lowers_the_bill_of_one_agent_and_of_the_split():
    long = [*YES, "--history-tokens", 3_000]
    cached, uncached = advise(*long)["bill"], advise(*long, "--cached-price", 1)["bill"]
    for design, each in cached.items():
        assert uncached[design]["billed"] == each["tokens"]
        assert 0.1 * each["tokens"] < each["billed"] < 0.5 * each["tokens"]


def test_a_prompt_too_short_to_be_cached_is_billed_in_full():
    small = advise(*YES, "--tools", 3, "--widths", "1:1")["bill"][ONE_AGENT]
    assert small["billed"] == small["tokens"]


@pytest.mark.parametrize("with_writes", [False, True])
async def test_the_advisor_knows_the_size_of_the_planning_prompt(with_writes):
    expert = Expert("shipping", workload.DESCRIPTIONS["shipping"])
    workload.add_tools(expert, "parcel", scope="parcels")

    async def hold(call, record_id: str) -> None:
        """Keep a parcel at the depot."""

    if with_writes:
        expert.write(scope="parcels")(hold)
    with ScriptedModel("Hello.", count_tokens=estimate_tokens) as model:
        async with run_orchestrator(Orchestrator(), expert, model=model) as chat:
            sent = (await chat.say(workload.NEEDS[0].words))["cost"]["input_tokens"]
    tools = measure_tools([each.model_dump() for each in expert.card.operations])
    assert bill("typed", Case(tools, experts=1), {1: 1}).tokens == pytest.approx(sent, rel=0.15)


def test_a_mix_is_billed_by_its_shares():
    supervisor = advise(*YES, "--widths", "1:3,3:1")["bill"]["supervisor"]
    narrow, _, wide = (each["tokens"] for each in supervisor["by_width"].values())
    assert supervisor["calls"] == 0.75 * 4 + 0.25 * 10
    assert supervisor["tokens"] == pytest.approx(0.75 * narrow + 0.25 * wide, abs=1)


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (["--contexts"], "--permissions or --no-permissions"),
        ([*YES, "--widths", "1:70,wide"], "Cannot read 'wide'"),
        ([*YES, "--widths", "1:0"], "no mix of widths"),
        ([*YES, "--widths", "4:1", "--experts", "3"], "width 4"),
        ([*YES, "--tools", "0"], "from 1"),
        ([*YES, "--tools", "2", "--experts", "3"], "cannot share 2 tools"),
        ([*YES, "--tools", "absent.json"], "Cannot read absent.json"),
        ([*YES, "--symptom", "cough"], "no symptom 'cough'"),
    ],
)
def test_a_bad_flag_is_named(arguments, fault):
    with pytest.raises(BulkheadsError, match=fault):
        advise(*arguments)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("{", "not valid JSON"),
        ("[]", "Found no tools"),
        ('[{"name": "a"}, 7]', "Tool 2"),
        ('[{"name": "a", "parameters": {"properties": []}}]', "Tool 1"),
    ],
)
def test_a_bad_file_of_tools_is_named(tmp_path, text, fault):
    (tmp_path / "tools.json").write_text(text)
    with pytest.raises(BulkheadsError, match=fault):
        advise(*YES, "--tools", tmp_path / "tools.json")
