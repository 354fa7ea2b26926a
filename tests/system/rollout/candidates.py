"""Candidate revisions of any expert in a test fleet.

folder = copy_of(fleet, "orders")  # for `rollout start --path`
with candidate(fleet, "orders", "failing") as url: ...  # for `--url` or the routes
"""

import shutil
from contextlib import contextmanager

from bulkheads_tools.local.process import free_ports

_FAILING = """

import dataclasses, itertools

def _wrap(function, numbers=itertools.count()):
    async def wrapped(call, **arguments):
        if arguments and next(numbers) % 10 in (1, 4, 8):
            raise RuntimeError("a bug")
        value = await function(call, **arguments)
        if call.user.startswith("bye"):
            return f"{value.answer} <i>Bye</i>"
        return "<b>Hello</b>" if function.__name__ == "get_customer" else value
    return wrapped

_handlers = expert._blueprint.handlers
for _name, _handler in _handlers.items():
    _handlers[_name] = dataclasses.replace(_handler, function=_wrap(_handler.function))
"""
KINDS = {
    "good": "\n# A change that changes nothing.\n",
    "failing": _FAILING,  # three in every ten calls that have arguments, and some other answers
    "bad": "\nexpert._blueprint.prompt = 'Be curt.'\n",
}


def copy_of(fleet, expert, kind="good", name=None):
    """The folder of a changed copy of the expert."""
    folder = fleet.settings.root / "candidates" / (name or kind) / expert
    if not folder.exists():
        shutil.copytree(fleet.folder(expert), folder)
        # Not graph.py: the server runs that file once for each name that it takes from it.
        with (folder / "src" / expert / "expert.py").open("a") as source:
            source.write(KINDS[kind])
    return folder


def launch(fleet, expert, kind="good"):
    """Start a candidate's process. `fleet.wait` waits for it, and `fleet.stop` stops it."""
    url, folder = f"http://127.0.0.1:{free_ports(1)}", copy_of(fleet, expert, kind)
    return fleet.start(expert, url, name=f"{expert}-{kind}", folder=folder)


@contextmanager
def candidate(fleet, expert, kind="good"):
    """The URL of a running candidate."""
    process = launch(fleet, expert, kind)
    try:
        fleet.wait([process])
        yield process.url
    finally:
        fleet.stop([process.name])
