"""What some processes and their descendants use. It needs Linux."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

import psutil


def processor_seconds(roots: Iterable[psutil.Process]) -> float:
    """So far, with that of the children which have ended."""
    total = 0.0
    for process in _families(roots):
        with suppress(psutil.NoSuchProcess, OSError):  # it has just ended
            times = process.cpu_times()
            # Those times are in ticks of 10 ms. This is `clock_getcpuclockid`, in nanoseconds.
            own = time.clock_gettime(~process.pid << 3 | 2)
            total += own + times.children_user + times.children_system
    return total


def megabytes(roots: Iterable[psutil.Process]) -> float:
    """Their PSS, in which a shared page is divided among the processes that share it."""
    return sum(process.memory_full_info().pss for process in _families(roots)) / 1e6


def _families(roots: Iterable[psutil.Process]) -> Iterator[psutil.Process]:
    for root in roots:
        yield root
        yield from root.children(recursive=True)
