"""Labelled requests through the running fleet: how often is the plan right, and at what cost?"""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from typing import Any

from bulkheads.contract import Usage
from bulkheads.settings import ORCHESTRATOR
from bulkheads_tools.checks.evaluation.cases import RequestCase
from bulkheads_tools.conversation import Conversation

_AT_ONCE = 4


async def evaluate(
    cases: list[RequestCase], new_chat: Callable[[], Conversation]
) -> dict[str, Any]:
    """Each case gets a conversation of its own, and no write is approved."""
    slots = asyncio.Semaphore(_AT_ONCE)

    async def run(case: RequestCase) -> dict[str, Any]:
        async with slots, aclosing(new_chat()) as chat:
            output = await chat.say(case.request)
            await chat.request("DELETE", f"/conversations/{chat.thread}")
        return _judge(case, output)

    judged = await asyncio.gather(*map(run, cases))
    right = sum(each["right"] for each in judged)
    return {
        "cases": len(cases),
        "right": right,
        "accuracy": right / len(cases),
        "planner": next((each["planner"] for each in judged if each["planner"]), None),
        "cost": sum((Usage(**each["cost"]) for each in judged), Usage()).model_dump(),
        "wrong": [each for each in judged if not each["right"]],
    }


def _judge(case: RequestCase, output: dict[str, Any]) -> dict[str, Any]:
    spans = output["trace"]["spans"]
    tasks = [span["task"] for span in spans if span["expert"] != ORCHESTRATOR]
    experts = sorted({task["expert"] for task in tasks})
    operations = sorted({task["operation"] for task in tasks if "operation" in task})
    # A planner that broke called no expert either, which must not count as knowing better.
    planned = all(span["status"] == "ok" for span in spans if span["kind"] == "plan")
    right = planned and set(case.experts) == set(experts)
    return {
        "request": case.request,
        "right": right and (case.operations is None or set(case.operations) == set(operations)),
        "wanted": case.model_dump(exclude={"request"}, exclude_none=True),
        "got": {"experts": experts, "operations": operations},
        "error": None if planned else output["messages"][-1]["content"],
        "planner": output["planner"],
        "cost": output["cost"],
    }
