"""`advise`."""

import json
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table

from bulkheads.errors import BulkheadsError
from bulkheads.text import read_text
from bulkheads_tools.advisor.advice import advice
from bulkheads_tools.advisor.bill import ONE_AGENT, Case
from bulkheads_tools.advisor.groups import propose
from bulkheads_tools.advisor.tools import Tools, estimate_tokens, measure_tools
from bulkheads_tools.advisor.verdict import CURES, QUESTIONS, open_flags
from bulkheads_tools.cli.terminal import AsJson, Role, as_operator, as_user, out, print_json

_TOOLS = 12
_MIX = {1: 70.0, 2: 20.0, 3: 10.0}
_WIDTHS = ",".join(f"{width}:{share:g}" for width, share in _MIX.items())
_MOST_GROUPS = 8
_BAR = 36
_OURS = ("typed", "typed, combined", "instructions")


def advise(
    contexts: Annotated[bool | None, typer.Option(help=QUESTIONS["contexts"])] = None,
    permissions: Annotated[bool | None, typer.Option(help=QUESTIONS["permissions"])] = None,
    failures: Annotated[bool | None, typer.Option(help=QUESTIONS["failures"])] = None,
    symptom: Annotated[
        list[str] | None, typer.Option(help=f"What there is too much of: {', '.join(CURES)}.")
    ] = None,
    tools: Annotated[
        str | None,
        typer.Option(
            help="A file of OpenAI or MCP tools, `fleet` for the running fleet's cards, or a "
            f"number of 220-token tools. By default, {_TOOLS}."
        ),
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="MODULE:NAME",
            help="A compiled agent. Its tools and system prompt are read, and it is not run.",
        ),
    ] = None,
    prompt: Annotated[
        str | None,
        typer.Option(help="The system prompt: a text file, or its number of tokens."),
    ] = None,
    writes: Annotated[
        float, typer.Option(min=0, max=1, help="The share of tasks that change something.")
    ] = 0.2,
    widths: Annotated[
        str | None,
        typer.Option(
            help="Requests by experts needed, or `traces` for the running fleet's traffic. "
            f"By default, {_WIDTHS}."
        ),
    ] = None,
    experts: Annotated[
        int | None,
        typer.Option(
            min=1, max=100, help="By default, the fleet's, or 3. With --agent, the most to propose."
        ),
    ] = None,
    history_tokens: Annotated[
        int, typer.Option(min=0, max=10**7, help="The conversation before a request.")
    ] = 0,
    result_tokens: Annotated[int, typer.Option(min=0, max=10**7, help="One tool's result.")] = 40,
    cached_price: Annotated[
        float,
        typer.Option(
            min=0, max=1, help="A cached token's share of the price of input; 1 for no caching."
        ),
    ] = 0.1,
    role: Role = "customer",
    as_json: AsJson = False,
) -> None:
    """Should you split at all? Three questions, the cheaper cures, and the bill."""
    answers = {"contexts": contexts, "permissions": permissions, "failures": failures}
    symptoms, groups = symptom or [], []
    prompt_tokens = None if prompt is None else _read_prompt(prompt)
    if agent and tools:
        raise BulkheadsError("--agent has its own tools, so leave out --tools.")
    if agent:
        listed, prompt_tokens = _read_agent(agent, prompt_tokens)
        sizes, groups = measure_tools(listed), propose(listed, experts or _MOST_GROUPS)
        experts = len(groups)
    elif as_json and (flags := open_flags(answers)):
        raise BulkheadsError(f"With --json nothing is asked, so give {flags}.")
    if open_flags(answers) and not as_json and (not agent or sys.stdin.isatty()):
        for name in (name for name, answer in answers.items() if answer is None):
            answers[name] = typer.confirm(QUESTIONS[name], default=None)
        hurts = f"What is there too much of ({', '.join(CURES)})? Enter for none"
        symptoms = symptoms or re.findall(r"\w+", typer.prompt(hurts, "", show_default=False))
        if not (tools or agent):
            tools = typer.prompt("Your tools: a JSON file, `fleet` or a number", str(_TOOLS))
        how_wide = f"Requests by experts needed, or `traces` [{_WIDTHS}]"
        widths = widths or typer.prompt(how_wide, "", show_default=False)

    if not agent:
        sizes, cards = _read_tools(tools or str(_TOOLS), role)
        experts = experts or len(cards)
        if prompt_tokens is None:
            prompt_tokens = sum(estimate_tokens(card.get("policy", "")) for card in cards)
    mix = _read_widths(widths) if widths else None
    experts = experts or max([min(3, sizes.count), *(mix or [])])
    if mix is None:
        mix = {width: share for width, share in _MIX.items() if width <= experts}
    case = Case(
        sizes, experts, history_tokens, result_tokens, cached_price, prompt_tokens or 0, writes
    )
    report = advice(answers, symptoms, case, mix, groups)
    (print_json if as_json else _draw)(report)


def _read_agent(target: str, prompt_tokens: int | None) -> tuple[list[dict[str, Any]], int]:
    from bulkheads_tools.advisor import agent, loading  # LangChain is slow to import

    with redirect_stdout(sys.stderr):  # what its code prints is no part of the advice
        graph = loading.load_agent(target)
        tools = agent.read_tools(graph)
        if prompt_tokens is None:
            prompt_tokens = estimate_tokens(agent.read_prompt(graph))
    return tools, prompt_tokens


def _read_prompt(source: str) -> int:
    if re.fullmatch(r"\d{1,7}", source):
        return int(source)
    if re.fullmatch(r"-?\d+", source):
        raise BulkheadsError("The prompt's number of tokens must be from 0 to 9,999,999.")
    return estimate_tokens(read_text(Path(source).expanduser()))


def _read_tools(source: str, role: str) -> tuple[Tools, list[dict[str, Any]]]:
    """The tools, and the cards that they come from."""
    if source == "fleet":
        cards = as_user("advise", role, "GET", "/cards")
        if not cards:
            raise BulkheadsError(
                f"The fleet offers the role {role!r} nothing. Give another --role."
            )
        return measure_tools([each for card in cards for each in card["operations"]]), cards
    if re.fullmatch(r"0*[1-9]\d{0,5}", source):
        return Tools(int(source)), []
    if re.fullmatch(r"-?\d+", source):
        raise BulkheadsError("The number of tools must be from 1 to 999,999.")
    try:
        return measure_tools(json.loads(read_text(Path(source).expanduser()))), []
    except (ValueError, RecursionError) as error:
        raise BulkheadsError(f"{source} is not valid JSON: {error}") from None


def _read_widths(source: str) -> dict[int, float]:
    if source == "traces":
        by_width = as_operator("GET", "/ledger/summary")["by_width"]
        return {int(width): usage["turns"] for width, usage in by_width.items()}
    weights: dict[int, float] = {}
    for part in source.split(","):
        pair = re.fullmatch(r"\s*([1-9]\d?)\s*[:=]\s*(\d{1,12}|\d{0,12}\.\d+)%?\s*", part)
        if not pair:
            raise BulkheadsError(f"Cannot read {part!r} as WIDTH:SHARE. Write such as {_WIDTHS}.")
        weights[int(pair[1])] = weights.get(int(pair[1]), 0) + float(pair[2])
    return weights


def _draw(report: dict[str, Any]) -> None:
    case, bills = report["case"], report["bill"]
    out.print(f"\n{report['verdict'].capitalize()}.", style="bold", end=" ")
    out.print(report["reason"])
    for cure in report["cures"].values():
        out.print(f"- {cure}")
    _draw_groups(report["groups"])
    prompt = "No system prompt is counted. If yours is long, give it with --prompt."
    if case["prompt_tokens"]:
        prompt = f"The system prompt has {case['prompt_tokens']:,} tokens."
    if case["prompt_tokens"] and case["tools"]["may_write"]:
        prompt += f" Split, it checks the {case['write_share']:.0%} of tasks that are writes."
    mix = ", ".join(f"{share:.0%} width {width}" for width, share in report["mix"].items())
    out.print(
        f"\nModel calls · input tokens a request, for {case['tools']['count']} tools of "
        f"{case['tools']['schema_tokens']:.0f} tokens over {case['experts']} experts.\n"
        f"{prompt}\nThe mix: {mix}.\n"
    )

    table = Table("", box=None, pad_edge=False)
    for heading in (*(f"width {width}" for width in bills[ONE_AGENT]["by_width"]), "the mix"):
        table.add_column(heading, justify="right", overflow="fold")
    plot = Table(box=None, pad_edge=False, show_header=False)
    plot.add_column()
    plot.add_column(justify="right")
    longest = max(each["billed"] for each in bills.values())
    for design, each in bills.items():
        cells = (f"{c['calls']:g} · {c['tokens']:,}" for c in (*each["by_width"].values(), each))
        table.add_row(_name(design), *cells)
        bar = "█" * max(1, round(_BAR * each["billed"] / longest))
        ratio = each["billed"] / bills[ONE_AGENT]["billed"]
        plot.add_row(_name(design), f"{each['billed']:,}", f"{bar} {ratio:.2f}×")
    caching = f"\nThe mix as billed, with cached tokens at {case['cached_price']:g} of the price:\n"
    out.print(table, caching, plot, "\nBilled less than one agent:", sep="\n")

    for design, even in report["break_even_billed"].items():
        width, count = even["up_to_width"], even["from_tools"]
        reach = "at every width" if width == case["experts"] else f"up to width {width}"
        at_mix = f"from {count} tools" if count else "never"
        out.print(f"- {_name(design)}: {reach if width else 'at no width'}; at the mix, {at_mix}")
    out.print(
        "\nAn estimate of cost, not of quality. One agent can be tuned in the same ways: cost "
        "alone is no reason to split.",
        style="dim",
    )


def _draw_groups(groups: list[dict[str, Any]]) -> None:
    if groups:
        out.print("\nIf you split, these tools seem to belong together (! seems to write):")
    for group in groups:
        names = (name + "!" * (name in group["writes"]) for name in group["tools"])
        out.print(f"- {group['name']}: {', '.join(names)}")
        out.print(f"  {group['reason']}", style="dim")


def _name(design: str) -> str:
    return f"Bulkheads, {design}" if design in _OURS else design
