"""A small fleet of adopted tools, with one scripted model for the planner and the checks."""

from contextlib import asynccontextmanager

from bulkheads import Expert, Orchestrator
from bulkheads.testing import ScriptedModel, run_orchestrator
from tests.fleets import task

POLICY = "A refund may not be more than the order's total."
ALLOW = ScriptedModel.tools(("verdict", {"allowed": True}))
FORBID = ScriptedModel.tools(("verdict", {"allowed": False, "rule": "That is over the total."}))


def refund(dollars, at="bank", **more):
    return task(at, "refund", dollars=dollars) | more


def system(request):
    return request["messages"][0]["content"]


def bank(paid, name="bank", **options):
    def total(user: str) -> dict:
        """The total of the user's order."""
        return {"of": user, "dollars": 40}

    def refund(user: str, dollars: int) -> dict:
        """Give money back."""
        if dollars == 13:
            raise ValueError("We never pay $13.")
        paid.append(dollars)
        return {"receipt": f"R-{len(paid)}77"}

    expert = Expert(name, "Gives refunds. Not for sales.", **options)
    scopes = {"read_scope": "read", "write_scope": "write"}
    expert.tools(
        [total, refund], reads=["total"], user_argument="user", refusals=[ValueError], **scopes
    )
    return expert


@asynccontextmanager
async def chat_with_bank(model, manifest=None, settings=None, **options):
    paid, manifests = [], {"bank": manifest or {}}
    async with run_orchestrator(
        Orchestrator(), bank(paid, **options), model=model, manifests=manifests, settings=settings
    ) as chat:
        chat.paid = paid
        yield chat
