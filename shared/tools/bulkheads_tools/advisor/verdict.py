"""Whether to split, from three answers and the mix of requests."""

from collections.abc import Mapping
from typing import Literal

Verdict = Literal["split", "wait", "do not split"]

QUESTIONS = {
    "contexts": "Must contexts be kept apart, so that one part never sees another's data?",
    "permissions": "Must permissions differ, beyond what a check inside each tool can do?",
    "failures": "Must failures be contained, so that one part's crash or hang spares the rest?",
}

CURES = {
    "tools": "Too many tools: put a tool gateway in front, which shows the model only those "
    "that fit the request.",
    "rules": "Too many rules: make them skills, which the agent loads when it needs them.",
    "steps": "Too many steps: move fixed sequences into subgraphs, in the same process.",
    "history": "Too long a history: trim or summarise it before each model call.",
}
"""By symptom, what relieves it without a second service."""


def decide(
    answers: Mapping[str, bool | None], mix: Mapping[int, float], *, has_boundary: bool = True
) -> tuple[Verdict, str]:
    """The verdict and its reason. `mix` is the share of requests by width."""
    if flags := open_flags(answers):
        return "wait", (
            "Only a need to keep things apart justifies a split, and no code shows that. Keep one "
            f"agent until you have answered: {flags}."
        )
    needed = [name for name in QUESTIONS if answers[name]]
    wide = sum(share for width, share in mix.items() if width > 1)
    if not needed:
        return "do not split", "Nothing has to be kept apart, so one agent is simpler to run."
    if len(needed) < len(QUESTIONS):
        return "wait", (
            f"Only {' and '.join(needed)} must be kept apart. Try that within one process first: "
            "separate services bring keys, databases and deployments to look after."
        )
    if round(wide, 6) > 0.5:
        return "wait", (
            f"You need the isolation, but {wide:.0%} of requests span several experts, so the "
            "boundaries are probably in the wrong place. Redraw them first."
        )
    if not has_boundary:
        return "wait", "You need the isolation, but the tools show no boundary. Draw one first."
    return "split", "All three must be kept apart, and most requests stay within one expert."


def open_flags(answers: Mapping[str, bool | None]) -> str:
    """The flags that would answer the questions which are still open."""
    return ", ".join(f"--{name} or --no-{name}" for name in QUESTIONS if answers[name] is None)
