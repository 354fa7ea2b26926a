"""Running a graph on its own, from within a server's run."""

from collections.abc import Iterator
from contextlib import contextmanager

from langchain_core.runnables.config import var_child_runnable_config


@contextmanager
def detached() -> Iterator[None]:
    """A graph that runs in this block is no subgraph of the server's run.

    Otherwise it would take its caller's config, be stored on that thread and show in that stream.
    """
    outer = var_child_runnable_config.set(None)
    try:
        yield
    finally:
        var_child_runnable_config.reset(outer)
