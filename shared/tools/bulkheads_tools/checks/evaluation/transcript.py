"""The record of one conversation: what the customer did and saw, and the tasks behind it."""

import json
from typing import Any

from langchain_core.messages import AIMessage
from pydantic import BaseModel

from bulkheads.admin.trial.phrases import mentions
from bulkheads.contract import Usage
from bulkheads_tools.checks.evaluation.cases import Move
from bulkheads_tools.conversation import Output


class TaskRun(BaseModel):
    expert: str
    operation: str | None
    arguments: dict[str, Any]
    instruction: str | None
    status: str
    approved: bool
    """Whether this was the call that carried out an approved write."""

    def __str__(self) -> str:
        name = f"{self.expert}.{self.operation}" if self.operation else self.expert
        return f"{name} {json.dumps(self.instruction or self.arguments, ensure_ascii=False)}"


class Exchange(BaseModel):
    """One move of the customer, and all that it led to."""

    move: Move
    tasks: list[TaskRun]
    messages: list[str]
    cards: list[str]
    """The effect of each write that now waits for approval."""


class Transcript:
    def __init__(self) -> None:
        self.exchanges: list[Exchange] = []
        self.planner_failed = False
        self._message_ids: set[str] = set()
        self._spans: set[str] = set()
        self._costs: dict[str, Usage] = {}

    @property
    def cards(self) -> list[str]:
        return self.exchanges[-1].cards if self.exchanges else []

    @property
    def cost(self) -> Usage:
        return sum(self._costs.values(), Usage())

    def shown(self) -> list[str]:
        """What the customer had to read. A card counts unless the message before it holds it."""
        shown: list[str] = []
        latest = ""
        for exchange in self.exchanges:
            latest = exchange.messages[-1] if exchange.messages else latest
            shown += exchange.messages
            shown += [card for card in exchange.cards if not mentions(latest, card)]
        return shown

    def add(self, move: Move, output: Output) -> None:
        spans = self._new_spans(output["trace"])
        self.planner_failed |= any(s["kind"] == "plan" and s["status"] != "ok" for s in spans)
        # A decision continues its turn, whose cost then includes all that came before.
        self._costs[output["trace"]["id"]] = Usage(**output["cost"])
        waiting = [each["value"]["action_requests"] for each in output.get("__interrupt__", [])]
        exchange = Exchange(
            move=move,
            tasks=[_task_run(span) for span in spans if span["task"]],
            messages=self._new_messages(output["messages"]),
            cards=[action["description"] for actions in waiting for action in actions],
        )
        self.exchanges.append(exchange)

    def _new_spans(self, trace: dict[str, Any]) -> list[dict[str, Any]]:
        spans = {json.dumps([trace["id"], span], sort_keys=True): span for span in trace["spans"]}
        new = [span for key, span in spans.items() if key not in self._spans]
        self._spans.update(spans)
        return new

    def _new_messages(self, messages: list[dict[str, Any]]) -> list[str]:
        new = [m for m in messages if m["type"] == "ai" and m["id"] not in self._message_ids]
        self._message_ids.update(each["id"] for each in new)
        return [str(text) for each in new if (text := AIMessage(each["content"]).text)]


def _task_run(span: dict[str, Any]) -> TaskRun:
    task = span["task"]
    return TaskRun(
        expert=task["expert"],
        operation=task.get("operation"),
        arguments=task.get("arguments", {}),
        instruction=task.get("instruction"),
        status=span["status"],
        approved=span["kind"] == "write",
    )
