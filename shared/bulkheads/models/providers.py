"""Which model a LangChain client calls, and whose. No provider's package is imported for that."""

from langchain_core.language_models import BaseChatModel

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


def is_a(chat: BaseChatModel, *classes: str) -> bool:
    return any(each.__name__ in classes for each in type(chat).__mro__)
