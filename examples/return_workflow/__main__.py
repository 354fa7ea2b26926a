"""Return items of an order, asking at the terminal. See docs/calling.md for the set-up."""

import argparse
import asyncio
import sys

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from bulkheads import Fleet
from examples.return_workflow.graph import Context, builder


async def main(user: str, **request: object) -> int:
    graph = builder.compile(InMemorySaver())
    config = {"configurable": {"thread_id": "return"}, "recursion_limit": 10}
    async with Fleet("return_workflow") as fleet:
        context = Context(fleet.acting_for(user))
        state = await graph.ainvoke(request, config, context=context)
        while asked := state.get("__interrupt__"):
            print("{policy}\n\n{effect}\nApprove? [y/N]".format(**asked[0].value), flush=True)
            yes = sys.stdin.readline().strip().lower() in ("y", "yes")
            state = await graph.ainvoke(Command(resume=yes), config, context=context)
    print(state["result"]["answer"])
    return 0 if state["result"]["status"] == "ok" else 1


parser = argparse.ArgumentParser(prog="python -m examples.return_workflow", description=__doc__)
parser.add_argument("--user", default="demo")
parser.add_argument("order_id")
parser.add_argument("item_ids", nargs="*", help="by default, all of the order's items")
sys.exit(asyncio.run(main(**vars(parser.parse_args()))))
