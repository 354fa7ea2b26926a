"""The version of Bulkheads, and the oldest one with which it works.

The build and the launcher run this file alone, so it imports only the standard library.
"""

import re

VERSION = "0.3.0"
OLDEST_PEER = "0.3.0"
"""Raise it with any change to the contract that another service would misread."""

TOO_OLD = f"is older than Bulkheads {OLDEST_PEER}, and must be upgraded"


def is_too_old(version: object) -> bool:
    """Whether we refuse a peer that states this version. One that states none is too old."""
    return _numbers(version) < _numbers(OLDEST_PEER)


def _numbers(version: object) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]{1,9}", str(version))[:3]]
