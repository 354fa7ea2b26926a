"""Which model a LangChain client calls, and whose. No provider's package is imported for that."""

from typing import Any

from langchain_core.language_models import BaseChatModel

_TOOLS_ONLY_IN_RESPONSES_SINCE = "2026-03"
"""From GPT-5.4 on, Chat Completions takes no tools from a model that reasons."""
_AZURE_HAS_RESPONSES_SINCE = "2025-03"
_ONLY_IN_COMPLETIONS = ("seed", "frequency_penalty", "presence_penalty", "logit_bias", "n", "stop")
_BY_PACKAGE = {
    "aws": "aws.bedrock",
    "azure_ai": "azure.ai.inference",
    "google_genai": "gcp.gemini",
    "google_vertexai": "gcp.vertex_ai",
    "ibm": "ibm.watsonx.ai",
    "mistralai": "mistral_ai",
    "xai": "x_ai",
}


def model_name(chat: BaseChatModel) -> str:
    names = (getattr(chat, each, None) for each in ("model_name", "model", "model_id"))
    return str(next(filter(None, names), type(chat).__name__))


def provider_name(chat: BaseChatModel) -> str:
    """As OpenTelemetry names it. One that it does not know is named after its package."""
    if is_a(chat, "AzureChatOpenAI"):
        return "azure.ai.openai"
    if getattr(chat, "vertexai", None):
        return "gcp.vertex_ai"
    packages = [each.__module__.partition(".")[0] for each in type(chat).__mro__]
    theirs = [each for each in packages if each.startswith("langchain_")]
    name = (packages if theirs[0] == "langchain_core" else theirs)[0].removeprefix("langchain_")
    return _BY_PACKAGE.get(name, name)


def at_its_api(chat: BaseChatModel) -> BaseChatModel:
    """A copy that uses OpenAI's Responses API, if it needs that and its options allow it."""
    own, profile = vars(chat), chat.profile or {}
    if not is_a(chat, "ChatOpenAI", "AzureChatOpenAI") or own["use_responses_api"] is not None:
        return chat
    is_new = profile.get("release_date", "") >= _TOOLS_ONLY_IN_RESPONSES_SINCE
    is_too_old = (own.get("openai_api_version") or "v1") < _AZURE_HAS_RESPONSES_SINCE
    must_stay = is_too_old or any(own.get(each) is not None for each in _ONLY_IN_COMPLETIONS)
    if must_stay or not (is_new and profile.get("reasoning_output")):
        return chat
    update: dict[str, Any] = {"use_responses_api": True}
    if own["store"] is None and not own["use_previous_response_id"]:  # there, it is on by default
        update |= {"store": False, "include": own["include"] or ["reasoning.encrypted_content"]}
    return chat.model_copy(update=update)


def is_a(chat: BaseChatModel, *classes: str) -> bool:
    return any(each.__name__ in classes for each in type(chat).__mro__)
