"""Which users a stage gives to the candidate."""

from bulkheads.contract import fingerprint
from bulkheads.manifest import Stage


def on_candidate(rollout_id: str, user: str, stage: Stage) -> bool:
    """Each user has one place in line, so a wider stage only adds users.

    The line is drawn anew for each rollout, so that the same people do not always go first.
    """
    place = int(fingerprint(rollout_id, user)[:8], 16) / 16**8
    return stage != "shadow" and place * 100 < stage


def stage_name(stage: Stage) -> str:
    return stage if stage == "shadow" else f"{stage}%"
