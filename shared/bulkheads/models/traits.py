"""What a model and its server take. It is declared, and never learned from a refusal."""

from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from pydantic import BaseModel, ConfigDict, StrictBool, ValidationError

from bulkheads.errors import BulkheadsError, explain
from bulkheads.models.details import details
from bulkheads.models.providers import at_its_api, is_a, model_name, provider_name

METADATA_KEY = "bulkheads_traits"
"""Where a model object has its declaration, so that a fallback model can have its own."""

_OPTIONS = "BULKHEADS_MODEL_OPTIONS, or to the arguments of a model in code"
_TRAITS = f'BULKHEADS_MODEL_TRAITS, or to metadata["{METADATA_KEY}"] of a model in code'
_RESPONSES = r"use /v1/responses|only supported in v1/responses"
_ROLES = r"must alternate|alternat\w+ (between|with)|after role|after a user turn|successive user"
_REFUSALS = {
    "system_role": r"system role not supported|developer instruction",
    "free_order": _ROLES,
    "tool_role": _ROLES,
    "calls_without_reasoning": r"thought.?signature|reasoning_content|thinking mode must be passed"
    r"|must start with a thinking block",
    "structured_output": r"response_format|text\.format",
    "cache_marks": r"cache_control|cachePoint|prompt_cache_breakpoint|prompt caching",
    "tool_calling": r"(not|n't) support (tool|function)|support tool use|enable-auto-tool-choice"
    r"|tools param requires|(tools|tool calling|function calling) (is|are) not (supported|enabled)",
}
"""The words of a refusal that turning each trait off would end. The first match is advised."""


class Traits(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    tool_calling: StrictBool = True
    structured_output: StrictBool = True
    """Whether the server can be asked to hold a reply to JSON, or to a schema."""
    system_role: StrictBool = True
    free_order: StrictBool = True
    """Whether the roles may come in any order, and need not alternate."""
    tool_role: StrictBool = True
    """Whether it takes earlier calls and their results as such."""
    calls_without_reasoning: StrictBool = True
    """Whether it takes an earlier call without the reasoning that led to it."""
    cache_marks: StrictBool = False
    """Whether to mark where its provider should cache the prompt."""


def traits_of(chat: BaseChatModel) -> Traits:
    """What is declared, over what LangChain's profile and the client's class say."""
    profile: Mapping[str, Any] = chat.profile or {}
    provider, on_bedrock = provider_name(chat), vars(chat).get("additional_model_request_fields")
    thinking = (on_bedrock or vars(chat)).get("thinking")
    must_think = isinstance(thinking, dict) and thinking.get("type") == "enabled"
    can_bind = type(chat).bind_tools is not BaseChatModel.bind_tools
    known = {
        "tool_calling": can_bind and profile.get("tool_calling") is not False,
        "structured_output": profile.get("structured_output") is not False,
        "free_order": provider != "mistral_ai",
        "calls_without_reasoning": provider != "deepseek" and not must_think,
        "cache_marks": _takes_marks(chat, (profile.get("cache") or {}).get("explicit")),
    }
    try:
        return Traits.model_validate({**known, **(chat.metadata or {}).get(METADATA_KEY, {})})
    except ValidationError as error:
        why = f"{explain(error)}. The traits are {', '.join(Traits.model_fields)}"
        raise BulkheadsError(f"The traits of {model_name(chat)} are not valid: {why}.") from None


def remedy(error: BaseException, chat: BaseChatModel) -> str | None:
    """The setting that would end this refusal, if we know it."""
    said, traits = details(error), traits_of(chat)
    if said.mention(_RESPONSES):
        return f'Add "use_responses_api": true to {_OPTIONS}.'
    if said.status == 404 and getattr(at_its_api(chat), "use_responses_api", None):
        return f'If its name is right, add "use_responses_api": false to {_OPTIONS}.'
    found = (name for name, words in _REFUSALS.items() if said.mention(words))
    name = next((each for each in found if getattr(traits, each)), None)
    return name and f'Add "{name}": false to {_TRAITS}.'


def _takes_marks(chat: BaseChatModel, explicit: Any) -> bool:
    """A Claude that is newer than its package has no profile. Others refuse a mark, or may."""
    if is_a(chat, "ChatBedrock", "ChatBedrockConverse"):
        has_points = isinstance(explicit, dict) and "targets" in explicit
        return has_points or (not chat.profile and "anthropic." in model_name(chat))
    return is_a(chat, "ChatAnthropic") or (is_a(chat, "BaseChatOpenAI") and bool(explicit))
