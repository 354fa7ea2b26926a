"""Every feature through every interface. Run: python -m benchmarks.features [FEATURE ...]

Two shops run side by side: one of the usual size, and one with ten times as much of everything.
The shops and the interfaces take turns, and each figure is a median of times at the caller.
"""

import argparse
import asyncio
from collections import defaultdict
from statistics import median

from benchmarks.features import script
from benchmarks.features.shop import Shop, running_shop
from benchmarks.features.trials import FEATURES
from benchmarks.targets import print_table
from bulkheads.testing import ScriptedModel

SMALL, LARGE = 1, 10
MOST_ROUNDS = 10
"""Each write takes a customer of its own, and a shop has a hundred."""
GAPS = 5

Times = dict[tuple[str, str, int], float]
"""Milliseconds, by feature, interface and scale."""


async def measure(shops: list[Shop], features: list[str], rounds: int) -> Times:
    for shop in shops:
        await shop.fill()
    taken = defaultdict(list)
    for name in features:
        feature = FEATURES[name]
        for _ in range(1 + rounds):
            for way in feature.interfaces:
                for shop in shops:
                    seconds = await feature.trial(shop, shop.interfaces[way])
                    taken[name, way, shop.scale].append(1000 * seconds)
    return {key: median(each[1:]) for key, each in taken.items()}  # the first only warms up


def report(times: Times, features: list[str], runtime: str) -> None:
    rows, by_size, by_interface = [], [], []
    for name in features:
        ways = FEATURES[name].interfaces
        quickest = [min(times[name, way, scale] for way in ways) for scale in (SMALL, LARGE)]
        for way in ways:
            small, large = own = [times[name, way, scale] for scale in (SMALL, LARGE)]
            behind = " / ".join(f"{a / b:.1f}×" for a, b in zip(own, quickest, strict=True))
            title = f"{name}: {FEATURES[name].usual}" if way == ways[0] else ""
            rows.append(
                [title, way, f"{small:,.0f}", f"{large:,.0f}", f"{large / small:.1f}×", behind]
            )
            by_size.append((large / small, large - small, f"{name}, {way}"))
            by_interface.append((small / quickest[0], small - quickest[0], f"{name}, {way}"))
    headings = ["usual, ms", "tenfold, ms", "tenfold against usual", "against the quickest"]
    print_table([f"on {runtime}", "through", *headings], rows)
    print_gaps("of the tenfold input against the usual", by_size)
    print_gaps("against the quickest interface, on the usual input", by_interface)


def print_gaps(between: str, gaps: list[tuple[float, float, str]]) -> None:
    print(f"The worst gaps {between}:")
    for ratio, more, what in sorted(gaps, reverse=True)[:GAPS]:
        print(f"  {ratio:5.1f}×, {more:+7,.0f} ms  {what}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", metavar="FEATURE", help=", ".join(FEATURES))
    parser.add_argument("--runtime", choices=["dev", "aegra"], default="aegra")
    parser.add_argument("--rounds", type=int, choices=range(1, MOST_ROUNDS + 1), default=3)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if unknown := set(given.features) - FEATURES.keys():
        parser.error(f"There is no feature {unknown.pop()!r}. There are: {', '.join(FEATURES)}.")
    features = [name for name in FEATURES if name in (given.features or FEATURES)]
    with (
        ScriptedModel(script.reply) as model,
        running_shop(SMALL, given.seed, model.env, given.runtime) as small,
        running_shop(LARGE, given.seed, model.env, given.runtime) as large,
    ):
        times = asyncio.run(measure([small, large], features, given.rounds))
    report(times, features, given.runtime)


if __name__ == "__main__":
    main()
