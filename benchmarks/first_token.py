"""When a streamed reply begins. Run: python -m benchmarks.first_token [--runtime dev]

The planner passes a message to the example helpdesk, whose model writes for five seconds.
"""

import argparse
import asyncio
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import aclosing
from pathlib import Path
from statistics import median

from benchmarks.fleet import check_ok
from benchmarks.targets import at_most, print_table
from bulkheads.testing import ScriptedModel
from tests.fleets import Fleet
from tests.system.helpdesk.serving import REQUEST, helpdesk_fleet

ROUNDS, WORDS, SECONDS = 5, 250, 5


def writing() -> Iterator[str]:
    for _ in range(WORDS):
        time.sleep(SECONDS / WORDS)
        yield "word "


def script(model: ScriptedModel, answer: object) -> None:
    task = {"expert": "helpdesk", "instruction": REQUEST}
    model.script(model.tools(("plan", {"tasks": [task]})), answer)


async def time_turn(fleet: Fleet, model: ScriptedModel) -> tuple[float, float]:
    """Seconds from sending the message to the first token, and to the last."""
    script(model, model.writing(writing()))
    heard: list[float] = []
    async with aclosing(fleet.chat(on_text=lambda *_: heard.append(time.perf_counter()))) as chat:
        started = time.perf_counter()
        check_ok(await chat.say(REQUEST))
    if len(heard) != WORDS:
        raise AssertionError(f"{len(heard)} tokens came, of {WORDS}.")
    return heard[0] - started, heard[-1] - started


async def warm_up(fleet: Fleet, model: ScriptedModel) -> None:
    """A model's first reply is not streamed."""
    script(model, "Hello.")
    async with aclosing(fleet.chat(on_text=lambda *_: None)) as chat:
        check_ok(await chat.say(REQUEST))


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", choices=["dev", "aegra"], default="aegra")
    runtime = parser.parse_args().runtime
    with (
        tempfile.TemporaryDirectory(prefix="bulkheads-bench-") as folder,
        ScriptedModel() as model,
        helpdesk_fleet(Path(folder), env=model.env, runtime=runtime) as fleet,
    ):
        asyncio.run(warm_up(fleet, model))
        turns = [asyncio.run(time_turn(fleet, model)) for _ in range(ROUNDS)]
    first, last = map(median, zip(*turns, strict=True))
    print_table(["", "first token", "last token"], [[runtime, f"{first:.2f} s", f"{last:.2f} s"]])
    return runtime == "dev" or at_most("The first token, against the whole", first / last, 0.2)


if __name__ == "__main__":
    sys.exit(not main())
