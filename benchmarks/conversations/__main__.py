"""The bill for whole conversations. Run: python -m benchmarks.conversations"""

import asyncio
import os
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from benchmarks import gpt2
from benchmarks.conversations.bill import Bill
from benchmarks.conversations.caches import Cache, Charge
from benchmarks.conversations.cases import Case, read_cases
from benchmarks.conversations.chats import Chat, OurChat, PeerChat
from benchmarks.conversations.play import play
from benchmarks.conversations.prompts import Block
from benchmarks.conversations.providers import Anthropic, Bedrock, Haiku, OpenAI, Provider
from benchmarks.conversations.shop import run_shop, team_of
from benchmarks.conversations.systems import BULKHEADS, ONE_AGENT, OUR_SETTINGS, peers
from benchmarks.targets import at_most, print_table
from bulkheads.contract.caps import compact
from bulkheads.testing import ScriptedModel
from bulkheads.testing.orchestrator import OrchestratorHarness
from tests.fleets import ROOT

TARGETS = {"billed input": 0.6, "input": 0.5, "model calls": 1}
PROVIDER_TARGETS = {OpenAI: 0.55, Anthropic: 0.55, Bedrock: 0.55, Haiku: None}
_OWN_ID = re.compile(r'(?<=[_"])[0-9a-f]{9}(?=")')
"""A call's id that a server has drawn. Left as it is, it would move the counts from run to run."""

Figures = dict[str, float]


async def measure(cases: list[Case], policy: str, model: ScriptedModel) -> dict[str, Figures]:
    async def bill(shop: OrchestratorHarness, open_chat: Callable[[Case], Chat]) -> Figures:
        sent, unescaped, output = Bill(gpt2.encode), Bill(lambda t: gpt2.encode(_unescaped(t))), 0
        for case in cases:
            await play(case, open_chat(case), shop.experts["orders"], model)
            sent.add(model.requests)
            unescaped.add(model.requests)
            output += model.usage["output_tokens"]
        return {
            "model calls": sent.calls,
            "input": sent.input,
            "billed input": sent.billed,
            "the same, unescaped": unescaped.billed,
            "output": output,
        }

    bills = {}
    async with run_shop(model) as shop:
        team = await team_of(shop, model.url)
        for name, build in peers(policy).items():
            bills[name] = await bill(shop, partial(PeerChat, build, team))
    hosted = team.model.model_copy(update={"profile": {"tool_calling": True}})
    for name, settings in OUR_SETTINGS.items():
        async with run_shop(hosted, **settings) as shop:
            bills[name] = await bill(shop, partial(OurChat, shop))
    return bills


async def measure_at(provider: Provider, cases: list[Case]) -> dict[str, Figures]:
    """The bills of one agent and of Bulkheads, from what the provider's own client sends."""

    async def bill(shop: OrchestratorHarness, open_chat: Callable[[Case], Chat]) -> Figures:
        prompts = []
        for case in cases:
            await play(case, open_chat(case), shop.experts["orders"], provider)
            prompts += map(provider.rule, provider.requests)

        def total(count: Callable[[Block], int]) -> Charge:
            return sum(map(Cache(provider.shortest, count).charge, prompts), Charge())

        sent = total(lambda block: _count(compact(block.sent)))
        bare = total(lambda block: _count(_unescaped(compact({block.kind: block.content}))))
        return vars(sent) | {"billed input": sent.billed, "the same, bare": bare.billed}

    async with run_shop(provider.chat()) as shop:
        team = await team_of(shop, provider.url)
        return {
            ONE_AGENT: await bill(shop, partial(PeerChat, provider.one_agent, team)),
            BULKHEADS: await bill(shop, partial(OurChat, shop)),
        }


@cache
def _count(text: str) -> int:
    return len(gpt2.encode(_OWN_ID.sub("5e1d40b7a", text)))


def _unescaped(text: str) -> str:
    """A provider does not count the backslashes that JSON puts before quotes and line ends."""
    return text.replace('\\"', '"').replace("\\n", "\n")


def compare_peers(cases: list[Case], policy: str) -> list[bool]:
    with ScriptedModel(count_tokens=gpt2.count) as model:
        bills = asyncio.run(measure(cases, policy, model))

    def cell(name: str, column: str) -> str:
        mean = bills[name][column] / len(cases)
        places = 1 if column == "model calls" else 0
        return f"{mean:,.{places}f} · {_ratio(bills, name, column):.2f}×"

    print("Where any prefix is cached, and a write costs nothing more:")
    columns = list(bills[ONE_AGENT])
    print_table(["", *columns], ([name, *(cell(name, each) for each in columns)] for name in bills))
    return [
        at_most(f"Against one agent, {column}", _ratio(bills, BULKHEADS, column), most)
        for column, most in TARGETS.items()
    ]


def compare_providers(cases: list[Case]) -> list[bool]:
    rows, targets = [], []
    for kind, most in PROVIDER_TARGETS.items():
        with kind() as provider:
            bills = asyncio.run(measure_at(provider, cases))
        cells = {}
        for column, ours in bills[BULKHEADS].items():
            cell = f"{ours / len(cases):,.0f} / {bills[ONE_AGENT][column] / len(cases):,.0f}"
            is_bill = column not in vars(Charge())
            cells[column] = f"{cell} · {_ratio(bills, BULKHEADS, column):.2f}×" if is_bill else cell
        rows.append([f"`{kind.model}`", f"{provider.shortest:,}", *cells.values()])
        targets += [(kind.model, _ratio(bills, BULKHEADS, "billed input"), most)] if most else []
    print("\nBy each provider's rule, Bulkheads / one agent:")
    print_table(["", "least cached", *cells], rows)
    return [at_most(f"Against one agent, billed by {name}", *rest) for name, *rest in targets]


def _ratio(bills: dict[str, Figures], name: str, column: str) -> float:
    return bills[name][column] / bills[ONE_AGENT][column]


def main() -> bool:
    folder = Path(os.environ.get("RETAIL_DATA", ROOT / "../shared/retail"))
    if not (folder / "cases.jsonl").exists():
        sys.exit(f"τ²-bench's retail data is not in {folder}. Set RETAIL_DATA.")
    os.environ["BULKHEADS_EMBEDDINGS"] = "none"  # no case searches the articles
    cases, policy = read_cases(folder), (folder / "policy.md").read_text()
    print(
        f"The mean of {len(cases)} conversations · against one agent. Each must end as it should."
    )
    return all([*compare_peers(cases, policy), *compare_providers(cases)])


if __name__ == "__main__":
    sys.exit(not main())
