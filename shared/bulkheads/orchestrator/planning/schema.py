"""A plan, and the checks that it must pass before any of it runs."""

from typing import Any

from pydantic import BaseModel, ValidationError, model_validator

from bulkheads.contract import Card, Task
from bulkheads.errors import BulkheadsError, explain
from bulkheads.orchestrator.facts import FactSchema
from bulkheads.orchestrator.rules import schedule
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.orchestrator.turn import Then, Turn

_TEXT = {"type": "string"}
_TASK = {
    **dict.fromkeys(["id", "expert", "operation", "instruction"], _TEXT),
    "arguments": {"type": "object"},
    "after": {"type": "array", "items": _TEXT},
}


class BadPlan(BulkheadsError):
    pass


class Plan(BaseModel):
    tasks: list[Task] = []
    reply: str | None = None
    then: Then | None = None
    remember: dict[str, Any] | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, plan: Any) -> Any:
        """Models write null or "" for what they mean to leave out, and numbers for ids."""
        if isinstance(plan, dict) and isinstance(plan.get("tasks"), list):
            plan = plan | {"tasks": [_tidy(task) for task in plan["tasks"]]}
        return _tidy(plan)


def _tidy(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    kept = {key: each for key, each in value.items() if each not in (None, "")}
    if "id" in kept:
        kept["id"] = str(kept["id"])
    if isinstance(kept.get("after"), list):
        kept["after"] = [str(name) for name in kept["after"]]
    return kept


def response_format(settings: OrchestratorSettings, facts: FactSchema) -> dict[str, Any] | None:
    """How the provider is asked for JSON."""
    if settings.plan_format != "json_schema":
        return None if settings.plan_format == "text" else {"type": "json_object"}
    # Written out, because the one that pydantic derives holds fields that no model should set.
    task = {"type": "object", "properties": _TASK, "required": ["expert"]}
    properties = {
        "tasks": {"type": "array", "items": task},
        "reply": _TEXT,
        "then": {"enum": ["plan", "combine"]},
        "remember": {"type": "object", "properties": dict.fromkeys(facts.own, _TEXT)},
    }
    schema = {"type": "object", "properties": properties}  # not strict: `arguments` is free-form
    return {"type": "json_schema", "json_schema": {"name": "plan", "schema": schema}}


def read_plan(
    text: str, cards: list[Card], turn: Turn, settings: OrchestratorSettings, facts: FactSchema
) -> Plan:
    """The plan in a model's reply, or `BadPlan` with words that can help it repair."""
    try:
        plan = Plan.model_validate_json(text[max(text.find("{"), 0) : text.rfind("}") + 1])
        if plan.remember is not None:
            plan.remember = facts.check({name: plan.remember.get(name) for name in facts.own})
    except ValidationError as error:
        raise BadPlan(f"{explain(error)}.") from None
    if not (plan.tasks or plan.reply or plan.remember is not None or turn.steps):
        raise BadPlan("It has neither tasks nor a reply.")
    earlier = [step.task.id for step in turn.steps]
    _rename_reused(plan.tasks, earlier)
    schedule.name_tasks(plan.tasks, earlier)
    for task in plan.tasks:
        _check(task, cards)
    if fault := schedule.order_fault(plan.tasks, earlier, settings):
        raise BadPlan(fault)
    return plan


def _rename_reused(tasks: list[Task], earlier: list[str | None]) -> None:
    # Models number each plan from the start again, which is no reason to spend a call on repair.
    renamed = {task.id: f"{task.id}.{len(earlier)}" for task in tasks if task.id in earlier}
    for task in tasks:
        task.after = [name if name == task.id else renamed.get(name, name) for name in task.after]
        task.id = renamed.get(task.id, task.id)


def _check(task: Task, cards: list[Card]) -> None:
    card = next((card for card in cards if card.name == task.expert), None)
    if card is None:
        raise BadPlan(f"There is no expert {task.expert!r} for this user.")
    if task.operation is None:
        return
    operation = card.operation(task.operation)
    if operation is None or card.instructions_only:
        raise BadPlan(f"{card.name} offers this user no operation {task.operation!r}.")
    schema = operation.parameters
    if missing := [name for name in schema.get("required", []) if name not in task.arguments]:
        raise BadPlan(f"{operation.name} lacks the argument {missing[0]!r}.")
    if unknown := [name for name in task.arguments if name not in schema.get("properties", {})]:
        raise BadPlan(f"{operation.name} has no argument {unknown[0]!r}.")
