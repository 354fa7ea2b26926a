"""From a model's reply to a plan, with the checks that it must pass before any of it runs."""

import json
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, ToolCall
from pydantic import TypeAdapter, ValidationError

from bulkheads.contract import Card, Task
from bulkheads.contract.values import unstorable
from bulkheads.errors import explain
from bulkheads.models.written_calls import has_call
from bulkheads.orchestrator.conversation.events import Listed
from bulkheads.orchestrator.conversation.fold import Turn
from bulkheads.orchestrator.facts import FactSchema, Word
from bulkheads.orchestrator.planning.arguments import checked, unquoted
from bulkheads.orchestrator.planning.json_text import plan_in
from bulkheads.orchestrator.planning.schema import TOOL_NAME, BadPlan, Plan
from bulkheads.orchestrator.planning.tasks import name_tasks, order_fault, rename_reused
from bulkheads.orchestrator.settings import OrchestratorSettings

_LANGUAGE: TypeAdapter[str | None] = TypeAdapter(Word | None)


@dataclass(frozen=True)
class Reader:
    cards: list[Card]
    unreachable: list[str]
    turn: Turn
    settings: OrchestratorSettings
    facts: FactSchema

    def read(self, reply: AIMessage, *, by_tool: bool) -> Plan:
        """The plan in a call of the tool or in JSON text. Any other text is a reply."""
        given = _without_blanks(written(reply, self.cards, by_tool=by_tool))
        if fault := unstorable(given):
            raise BadPlan(f"It holds {fault}.")
        if given.get("then") == "show":
            del given["then"]
        if isinstance(tasks := unquoted(given.get("tasks")), list):
            given["tasks"] = [_tidy_task(unquoted(task)) for task in tasks]
        for key in given.keys() & {"cancel", "describe"}:
            given[key] = _names(given[key])
        if "remember" in given:
            given["remember"] = unquoted(given["remember"])
        try:
            plan = Plan.model_validate(given)
            plan.language = _LANGUAGE.validate_python(plan.language)
            if plan.remember is not None:
                plan.remember = self.facts.check({n: plan.remember.get(n) for n in self.facts.own})
        except ValidationError as error:
            raise BadPlan(f"{explain(error)}.") from None
        tools = [TOOL_NAME, *(each.name for card in self.cards for each in card.operations)]
        if has_call(plan.reply or "", tools) or has_call(plan.rest or "", tools):
            raise BadPlan("It has a tool call in its words for the user.")
        plan.withdraw = plan.withdraw and bool(self.turn.standing)
        if stray := set(plan.cancel) - {each.name for each in self.turn.all(Listed)}:
            raise BadPlan(f"`cancel` names {min(stray)!r}, but no such work is pending.")
        if stray := set(plan.describe) - {card.name for card in self.cards}:
            raise BadPlan(f"`describe` names {min(stray)!r}, which is no expert of this user.")
        plan.then = "plan" if plan.describe else plan.then
        said = [plan.tasks, plan.reply, plan.remember, plan.withdraw, plan.cancel, plan.describe]
        if not (any(said) or self.turn.rounds or self.turn.standing):
            raise BadPlan("It has neither tasks nor a reply.")

        earlier = [step.task.id for step in self.turn.steps]
        rename_reused(plan.tasks, earlier)  # models number each plan from the start again
        name_tasks(plan.tasks, earlier)
        for task in plan.tasks:
            self._check(task)
        if stop := order_fault(plan.tasks, earlier, self.settings):
            raise BadPlan(stop.reason)
        return plan

    def _check(self, task: Task) -> None:
        if task.expert in self.unreachable:  # its result will say so
            return
        card = next((card for card in self.cards if card.name == task.expert), None)
        if card is None:
            raise BadPlan(f"There is no expert {task.expert!r} for this user.")
        if task.operation is None:
            return
        operation = card.operation(task.operation)
        if operation is None or card.instructions_only:
            raise BadPlan(f"{card.name} offers this user no operation {task.operation!r}.")
        task.arguments = checked(operation, task.arguments)


def written(reply: AIMessage, cards: list[Card], *, by_tool: bool) -> dict[str, Any]:
    """The plan as the model wrote it. Calls that are made side by side are one plan."""
    text = reply.text.strip()
    if reply.invalid_tool_calls:
        raise BadPlan("Its arguments are not a JSON object.")
    if reply.tool_calls:
        parts = [_without_blanks(_as_plan(call, cards)) for call in reply.tool_calls]
        plan = {"reply": text} | {key: each for part in parts for key, each in part.items()}
        lists = [unquoted(part.get("tasks", [])) for part in parts]
        if len(parts) > 1 and all(isinstance(each, list) for each in lists):
            plan["tasks"] = [task for each in lists for task in each]
        return plan
    if (meant := plan_in(text, asked_for_json=not by_tool)) is None:
        return {"reply": text}
    try:
        return dict(json.loads(meant))
    except (ValueError, RecursionError) as error:
        raise BadPlan(f"It is not JSON: {error}.") from None


def _as_plan(call: ToolCall, cards: list[Card]) -> dict[str, Any]:
    """Some models call an operation as a tool. They then expect to see what a read gives."""
    if (name := call["name"]) == TOOL_NAME:
        return call["args"]
    found = [(card.name, each) for card in cards if (each := card.operation(name))]
    if len(found) != 1:
        raise BadPlan(f"There is no tool {name!r}. Operations are tasks of `{TOOL_NAME}`.")
    ((expert, operation),) = found
    task = {"expert": expert, "operation": name, "arguments": call["args"]}
    return {"tasks": [task], "then": "plan" if operation.kind == "read" else None}


def _without_blanks(fields: dict[str, Any]) -> dict[str, Any]:
    """Models write null or "" for what they mean to leave out."""
    return {key: each for key, each in fields.items() if each not in (None, "")}


def _tidy_task(task: Any) -> Any:
    if not isinstance(task, dict):
        return task
    task = _without_blanks(task)
    if "id" in task:
        task["id"] = str(task["id"])
    if "arguments" in task:
        task["arguments"] = unquoted(task["arguments"])
    if isinstance(task.get("operation"), str):
        task["operation"] = task["operation"].removesuffix("!")
    for key in ("after", "attach"):
        task[key] = _names(task.get(key, []))
    return dict(task)


def _names(given: Any) -> list[str]:
    names = unquoted(given)
    return [str(name) for name in (names if isinstance(names, list) else [names])]
