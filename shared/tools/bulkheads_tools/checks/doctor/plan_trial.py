"""Asks the model of this environment for one plan, as the orchestrator would, and prints a verdict.

The conversation is made up. It has each order of roles that a server is known to refuse.
"""

import asyncio
import json
from typing import Any

from langchain_core import exceptions as errors
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from bulkheads.contract import Card, Operation
from bulkheads.errors import BulkheadsError
from bulkheads.models.chat import ModelChoice
from bulkheads.models.details import describe, details
from bulkheads.models.errors import kind
from bulkheads.models.meter import Meter
from bulkheads.models.traits import remedy
from bulkheads.orchestrator.conversation.events import Entry
from bulkheads.orchestrator.facts import FactSchema
from bulkheads.orchestrator.planning import prompts
from bulkheads.orchestrator.planning.asking import Offer, asking, format_for
from bulkheads.orchestrator.planning.briefing import Briefing
from bulkheads.orchestrator.planning.reading import written
from bulkheads.orchestrator.planning.schema import BadPlan
from bulkheads.orchestrator.settings import OrchestratorSettings

Verdict = tuple[str, str, str] | None

_OTHER = "Check BULKHEADS_MODEL, BULKHEADS_MODEL_OPTIONS and the provider's status."
_VARIABLES = {
    "ChatAnthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "AzureChatOpenAI": ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT"),
    "ChatBedrockConverse": ("AWS_ACCESS_KEY_ID", "AWS_REGION"),
    "ChatGoogleGenerativeAI": ("GOOGLE_API_KEY", "its address"),
    "ChatOllama": ("OLLAMA_API_KEY", "OLLAMA_HOST"),
    "ChatOpenAI": ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
}


def _read(name: str, description: str, *arguments: str) -> Operation:
    fields = {each: {"type": "string"} for each in arguments}
    schema = {"type": "object", "properties": fields, "required": arguments}
    return Operation(name=name, description=description, kind="read", scope="", parameters=schema)


def _looked_up(operation: str, then: str, found: str) -> Entry:
    plan = {"tasks": [{"expert": "post", "operation": operation, "arguments": {}}], "then": then}
    return Entry(kind="plan", plan=plan, text=f"t1 ok: {found}")


_CARD = Card(
    name="post",
    description="Parcels and post offices.",
    operations=[
        _read("opening_hours", "Tell when the office is open."),
        _read("list_parcels", "List the ids of the user's parcels."),
        _read("track_parcel", "Tell where a parcel is now.", "parcel_id"),
    ],
)
_CONVERSATION = [
    Entry(kind="user", text="When are you open?"),
    _looked_up("opening_hours", "show", "From nine to five."),
    Entry(kind="user", text="Please track my parcel."),
    _looked_up("list_parcels", "plan", "There is one, with the id P4711."),
]


async def verdict() -> Verdict:
    try:
        settings = OrchestratorSettings.read()
        model = ModelChoice().build(settings)
    except BulkheadsError as error:
        return "fault", f"failed. {error}", "Correct it, and run `bulkheads doctor` again."
    assert model
    format = settings.plan_format or format_for(model.traits)
    rules = prompts.planning_rules([_CARD], FactSchema(None), by_tool=format == "tool")
    try:
        reply = await model.ask_once(
            Meter(settings, 3),
            f"{rules}\n\n{Briefing([_CARD]).experts()}",
            prompts.conversation(_CONVERSATION, by_tool=format == "tool"),
            **asking(format, Offer([_CARD]), model.chat),
        )
    except errors.ModelError as error:
        return "fault", f"failed. {describe(error, model.chat)}", _mend(error, model.chat)
    if (why := _why_no_plan(reply, by_tool=format == "tool")) is None:
        return None
    held = "" if format == "json_schema" else ", or set BULKHEADS_PLAN_FORMAT=json_schema"
    return "note", f"answers, but could not plan: {why}", f"Use a more capable model{held}."


def _why_no_plan(reply: AIMessage, *, by_tool: bool) -> str | None:
    try:
        tasks: Any = written(reply, [_CARD], by_tool=by_tool).get("tasks")
    except BadPlan as fault:
        return f"its plan was not valid. {fault}"
    if not tasks:
        return "it answered in words where a task was needed."
    return None if "P4711" in json.dumps(tasks) else "its task was not the one that was needed."


def _mend(error: errors.ModelError, chat: BaseChatModel) -> str:
    key, address = _VARIABLES.get(type(chat).__name__, ("the provider's key", "its address"))
    by_meaning: dict[type[errors.ModelError], str] = {
        errors.ModelAuthenticationError: f"Set {key} to a key that it accepts.",
        errors.ModelPermissionDeniedError: f"Set {key} to a key that may use this model.",
        errors.ModelConnectionError: f"Start the model's server, or correct {address}.",
        errors.ModelTimeoutError: f"Correct {address}, or raise BULKHEADS_MODEL_TIMEOUT_SECONDS.",
    }
    by_status: dict[int | None, str] = {
        404: f"Check BULKHEADS_MODEL, and that {address} ends as the provider says.",
        429: "Check the account's quota and rate limit.",
    }
    known = by_meaning.get(kind(error)) or remedy(error, chat)
    return known or by_status.get(details(error).status, _OTHER)


if __name__ == "__main__":
    print(f"\n{json.dumps(asyncio.run(verdict()))}")
