"""Choosing a service's chat model: the one in its code, or else the one in its settings."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import httpx
from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr, ValidationError

from bulkheads.errors import BulkheadsError, explain
from bulkheads.models.traits import METADATA_KEY
from bulkheads.settings import Settings

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware

    from bulkheads.models.model import Model

_EXTRAS = {
    "anthropic": "anthropic",
    "bedrock": "aws",
    "bedrock_converse": "aws",
    "google_genai": "google-genai",
    "ollama": "ollama",
}
_OLLAMA_CONTEXT_TOKENS = 32_768
"""Room for the planner's history, a longest message and a few answers, at their default limits."""


def chat_model(
    settings: Settings, given: BaseChatModel | str | None = None
) -> BaseChatModel | None:
    """Return the service's model, or None when it runs offline."""
    if isinstance(given, BaseChatModel):
        return given
    if not (name := given or settings.model):
        return None
    prefix, _, rest = name.partition(":")
    provider = prefix.lower().replace("-", "_")
    try:
        if given:
            return _make(name, None, _defaults(provider, settings))
        try:
            if rest:
                return _from_settings(rest, provider, settings)
        except ValueError as error:  # LangChain has no public list of its providers
            if not str(error).startswith("Unsupported"):
                raise
        return _from_settings(name, "openai", settings)
    except Exception as error:  # a missing package or key: each provider has its own error
        raise BulkheadsError(f"Cannot use the model {name!r}: {_why(error, provider)}") from None


def _from_settings(name: str, provider: str, settings: Settings) -> BaseChatModel:
    options = _defaults(provider, settings)
    if provider == "openai":
        key = settings.openai_api_key or SecretStr("unused")  # local servers want none
        options |= {"base_url": settings.openai_base_url, "api_key": key}
    chat = _make(name, provider, options | (settings.model_options or {}))
    if settings.model_traits:
        chat.metadata = (chat.metadata or {}) | {METADATA_KEY: settings.model_traits}
    return chat


def _make(name: str, provider: str | None, options: dict[str, Any]) -> BaseChatModel:
    from langchain.chat_models import init_chat_model  # slow to import, and not needed offline

    model: BaseChatModel = init_chat_model(name, model_provider=provider, **options)
    return model


def _defaults(provider: str, settings: Settings) -> dict[str, Any]:
    """We retry by ourselves, so that every try is counted."""
    seconds = settings.model_timeout_seconds
    if provider == "ollama":
        return {
            "num_ctx": _OLLAMA_CONTEXT_TOKENS,
            "client_kwargs": {"timeout": seconds},
            "sync_client_kwargs": {"auth": _forbid_truncation},
            "async_client_kwargs": {"auth": _forbid_truncation},
        }
    options = {"timeout": seconds, "max_retries": 0}
    if provider == "google_genai":  # it counts the first try too
        return options | {"max_retries": 1, "require_finish_signal": True}
    if provider in ("openai", "azure_openai"):  # at a base URL, both are off
        return options | {"stream_usage": True, "require_finish_signal": True}
    return options


def _forbid_truncation(request: httpx.Request) -> httpx.Request:
    """Have Ollama refuse a prompt that does not fit, where it would drop a part of it.

    Its Python client cannot send these two fields, and `auth` is httpx's hook to replace a request.
    """
    if not request.url.path.endswith("/api/chat"):
        return request
    body = json.loads(request.content) | {"truncate": False, "shift": False}
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    return httpx.Request(
        request.method, request.url, headers=headers, json=body, extensions=request.extensions
    )


def _why(error: Exception, provider: str) -> str:
    if isinstance(error, ValidationError):  # its own text quotes the options, keys and all
        return explain(error)
    if isinstance(error, ImportError) and provider in _EXTRAS:
        extra = f"bulkheads-core[{_EXTRAS[provider]}]"
        return f"the service must depend on {extra}. Add that extra, and run `make setup`."
    return str(error)


@dataclass(frozen=True)
class ModelChoice:
    """The `model` and `middleware` that an author gave to an expert or the orchestrator."""

    chat: BaseChatModel | str | None = None
    middleware: Sequence["AgentMiddleware[Any, Any]"] = ()

    def build(self, settings: Settings, *, sealed: bool = False) -> "Model | None":
        if (chat := chat_model(settings, self.chat)) is None:
            return None
        from bulkheads.models.model import Model  # slow to import, and not needed offline

        return Model(chat, self.middleware, sealed)
