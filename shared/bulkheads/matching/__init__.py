"""Matching words to cards with no model. It knows no expert by name."""

from dataclasses import dataclass
from typing import Any

from bulkheads.contract import Card, Question


@dataclass(frozen=True)
class Match:
    expert: str
    clause: str
    """The words that asked for it, complete without the rest of the request."""
    operation: str | None
    """None when the expert is clear, but which of its operations is not."""
    arguments: dict[str, Any]
    question: str | None
    """What to ask the user, when a required argument was not recognised."""


def match(request: str, cards: list[Card]) -> list[Match]:
    """What each clause of a request asks for; nothing for small talk or what no card covers."""
    raise NotImplementedError


def choose(instruction: str, card: Card) -> Match:
    """The operation for an instruction that is known to be for this expert."""
    raise NotImplementedError


def carry_on(reply: str, question: Question, card: Card) -> Match | None:
    """The operation that was asked about, with the reply filled in; None if it is no answer."""
    raise NotImplementedError


def rank(request: str, cards: list[Card]) -> list[tuple[str, str]]:
    """Every (expert, operation), the likeliest first."""
    raise NotImplementedError
