"""Candidate revisions of any expert in a test fleet: good, failing or slow.

folder = copy_of(fleet, "orders", "failing")  # for `rollout start --path`
with candidate(fleet, "orders", "slow") as url: ...  # for `--url` or the routes
"""

import shutil
from contextlib import contextmanager

from bulkheads_tools.local.process import free_ports

_WRAPPER = """

import asyncio, dataclasses, itertools, time

def _wrap(function, numbers=itertools.count()):
    async def wrapped(call, **arguments):
        started = time.perf_counter()
        {before}
        value = await function(call, **arguments)
        {after}
        return value
    return wrapped

_handlers = expert._blueprint.handlers
for _name, _handler in _handlers.items():
    _handlers[_name] = dataclasses.replace(_handler, function=_wrap(_handler.function))
"""
KINDS = {
    "good": "\n# A change that changes nothing.\n",
    # Three calls in every ten.
    "failing": _WRAPPER.format(
        before="if next(numbers) % 10 in (1, 4, 8): raise RuntimeError('a bug')", after=""
    ),
    # Five times slower, and at least 0.2 s slower, so that it shows beside the cost of the hop.
    "slow": _WRAPPER.format(
        before="", after="await asyncio.sleep(4 * max(0.05, time.perf_counter() - started))"
    ),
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
