"""Which users a stage gives to the candidate, and where that may be."""

import math
import re

from bulkheads.contract import fingerprint
from bulkheads.manifest import Stage

_GOLDEN = (math.sqrt(5) - 1) / 2


def on_candidate(rollout_id: str, number: int, stage: Stage) -> bool:
    """Whether the `number`th user to arrive is moved. A wider stage only adds users.

    Steps of the golden ratio keep each share within a few users of its target. A hash of the
    user's id would miss it by a hundred in ten thousand now and then, and could give a small
    shop's first stage nobody. Each rollout starts elsewhere, so the same people do not go first.
    """
    start = int(fingerprint(rollout_id)[:8], 16) / 16**8
    return stage != "shadow" and (start + number * _GOLDEN) % 1 * 100 < stage


def stage_name(stage: Stage) -> str:
    return stage if stage == "shadow" else f"{stage}%"


def check_address(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url):
        raise ValueError(
            "The candidate's URL must begin with http:// or https://, and hold no password or "
            "query, as in http://127.0.0.1:2030"
        )
    return url
