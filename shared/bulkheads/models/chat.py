"""Any OpenAI-compatible endpoint, chosen per service by its environment."""

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from bulkheads.settings import Settings


def chat_model(settings: Settings) -> BaseChatModel | None:
    """The service's model, or None when it runs offline."""
    if not settings.model:
        return None
    from langchain_openai import ChatOpenAI  # slow to import, and not needed offline

    return ChatOpenAI(
        model=settings.model,
        base_url=settings.openai_base_url,
        api_key=settings.openai_api_key or SecretStr("unused"),  # local servers want none
        timeout=settings.model_timeout_seconds,
        max_retries=0,  # the meter retries, so that it sees and counts every call
        disable_streaming=True,
        tags=["nostream"],  # plans and drafts stay out of a caller's message stream
    )
