"""A fleet of `hats` and `caps`, and what a careless user may send to it."""

import json
import time
from pathlib import Path

from bulkheads.testing import ScriptedModel
from tests.fleets import make_workspace, task

HATS = Path(__file__).with_name("hats.py")
MANIFEST = 'handoffs = ["caps"]\n[roles]\ncustomer = ["hats"]\n[callers]\nclerk = ["hats"]\n'

READ = task("hats", "echo")
BUY = task("hats", "buy")
BREAK = task("hats", "power", base=0, exponent=-1)


def hats_workspace(folder):
    names = ("hats", "caps")
    return make_workspace(folder, (), dict.fromkeys(names, HATS), dict.fromkeys(names, MANIFEST))


def edit(kind="edit", **arguments):
    return {"type": kind, "edited_action": {"args": arguments}}


def instructions(count, words):
    return [{"expert": "hats", "instruction": words}] * count


def careless_model(request):
    """Cuts its reply off, or takes 20 s over it, as the instruction says."""
    if "cut off" in request["messages"][-1]["content"]:
        return ScriptedModel.ended("Well,", "length")
    time.sleep(20)
    return "Done."


def fan_in(reads, later, size=1_000):
    """Some reads, and some tasks that each come after all of them."""
    ids = [f"r{n}" for n in range(reads)]
    first = [task("hats", "echo", id=id, size=size) for id in ids]
    return first + [task("hats", "echo", after=ids)] * later


def run_body(given):
    return json.dumps({"assistant_id": "orchestrator", "input": given}).encode()


def with_argument(text):
    """The body of a run, with this JSON text as a task's argument."""
    return run_body({"tasks": [task("hats", "echo", text="?")]}).replace(b'"?"', text.encode())


def empty_lists(megabytes):
    return with_argument(f"[{'[],' * int(megabytes * 10**6 / 3)}[]]")


def messages(count):
    return run_body({"messages": [{"role": "user", "content": "Hello"}] * count})


ODD_VALUES = {
    "surrogate": with_argument('"\\ud800"'),
    "not finite": with_argument("NaN"),
    "64 bits": with_argument(str(10**30)),
    "100 deep": with_argument("[" * 900 + "]" * 900),
    "5,000 messages": messages(5_000),
}
"""By the words with which each is refused."""
