"""Choosing a service's chat model: the one in its code, or else the one in its settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from bulkheads.errors import BulkheadsError
from bulkheads.settings import Settings

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware

    from bulkheads.models.model import Model


def chat_model(
    settings: Settings, given: BaseChatModel | str | None = None
) -> BaseChatModel | None:
    """Return the service's model, or None when it runs offline."""
    if isinstance(given, BaseChatModel):
        return given
    if given is None and not settings.model:
        return None
    from langchain.chat_models import init_chat_model  # slow to import, and not needed offline

    # We retry by ourselves, so that every try is counted.
    options: dict[str, Any] = {"timeout": settings.model_timeout_seconds, "max_retries": 0}
    if given is None:
        key = settings.openai_api_key or SecretStr("unused")  # local servers want none
        options |= {"base_url": settings.openai_base_url, "api_key": key}
    try:
        model: BaseChatModel = init_chat_model(given or f"openai:{settings.model}", **options)
    except Exception as error:  # a missing package or key: each provider has its own error
        raise BulkheadsError(f"Cannot use the model {given or settings.model!r}: {error}") from None
    return model


@dataclass(frozen=True)
class ModelChoice:
    """The `model` and `middleware` that an author gave to an expert or the orchestrator."""

    chat: BaseChatModel | str | None = None
    middleware: Sequence["AgentMiddleware[Any, Any]"] = ()

    def build(self, settings: Settings) -> "Model | None":
        if (chat := chat_model(settings, self.chat)) is None:
            return None
        from bulkheads.models.model import Model  # slow to import, and not needed offline

        return Model(chat, self.middleware)
