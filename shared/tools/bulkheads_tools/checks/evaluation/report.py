"""The outcomes of conversations: as one report for programs, and as text for people."""

import textwrap
from dataclasses import dataclass
from typing import Any

from bulkheads.contract import Usage
from bulkheads_tools.checks.evaluation.cases import ConversationCase
from bulkheads_tools.checks.evaluation.transcript import Transcript

_MARGIN = 11


@dataclass(frozen=True)
class Outcome:
    case: ConversationCase
    repeat: int
    faults: list[str]
    repeated_lookups: list[str]
    transcript: Transcript

    @property
    def characters_shown(self) -> int:
        return sum(map(len, self.transcript.shown()))

    @property
    def title(self) -> str:
        verdict = "failed" if self.faults else "passed"
        return f"Case {self.case.id}, repeat {self.repeat}, as {self.case.user}: {verdict}"


def summarise(outcomes: list[Outcome]) -> dict[str, Any]:
    """`pass_k` is the share of the cases that passed in every one of their repeats."""
    count, failed = len(outcomes), [each for each in outcomes if each.faults]
    cases = len({each.case.id for each in outcomes})
    cost = sum((each.transcript.cost for each in outcomes), Usage())
    return {
        "cases": cases,
        "repeats": count // cases,
        "passed": count - len(failed),
        "pass_1": (count - len(failed)) / count,
        "pass_k": (cases - len({each.case.id for each in failed})) / cases,
        "cost": cost.model_dump(),
        "per_conversation": {
            "model_calls": cost.model_calls / count,
            "input_tokens": cost.input_tokens / count,
            "output_tokens": cost.output_tokens / count,
            "characters_shown": sum(each.characters_shown for each in outcomes) / count,
        },
        "repeated_lookups": sum(len(each.repeated_lookups) for each in outcomes),
        "conversations": [_row(each) for each in outcomes],
    }


def _row(outcome: Outcome) -> dict[str, Any]:
    return {
        "id": outcome.case.id,
        "repeat": outcome.repeat,
        "passed": not outcome.faults,
        "faults": outcome.faults,
        "cost": outcome.transcript.cost.model_dump(),
        "characters_shown": outcome.characters_shown,
        "repeated_lookups": outcome.repeated_lookups,
        "transcript": as_text(outcome) if outcome.faults else None,
    }


def as_text(outcome: Outcome) -> str:
    cost = outcome.transcript.cost
    about = "about " if cost.estimated else ""
    bill = (
        f"{cost.model_calls} model calls, {about}{cost.input_tokens:,} tokens in, "
        f"{cost.output_tokens:,} out; {outcome.characters_shown:,} characters shown"
    )
    lines = [outcome.title, bill]
    lines += [_labelled("fault", each) for each in outcome.faults]
    lines += [_labelled("repeated", each) for each in outcome.repeated_lookups]
    if outcome.case.scenario:
        lines.append(_labelled("scenario", outcome.case.scenario))
    for exchange in outcome.transcript.exchanges:
        decisions = " ".join(f"[{each}]" for each in exchange.move.decide)
        lines += ["", _labelled("customer", exchange.move.say or decisions)]
        lines += [_labelled("  (task)", f"{task} -> {task.status}") for task in exchange.tasks]
        lines += [_labelled("assistant", each) for each in exchange.messages]
        lines += [_labelled("card", each) for each in exchange.cards]
    return "\n".join(lines) + "\n"


def _labelled(label: str, text: str) -> str:
    return label.ljust(_MARGIN) + textwrap.indent(text, " " * _MARGIN).lstrip()
