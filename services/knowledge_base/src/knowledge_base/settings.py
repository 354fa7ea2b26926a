"""How the knowledge base embeds text."""

from typing import Self

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from bulkheads import BulkheadsError

MINILM = "Xenova/all-MiniLM-L6-v2"


class SearchSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BULKHEADS_", env_ignore_empty=True)

    embeddings: str = MINILM
    """The default, a folder with a copy of it, LangChain's `provider:model`, or `none`."""
    min_similarity: float = Field(default=0.2, ge=-1, le=1)
    """The cosine below which a passage is not near. Each model has its own scale."""

    @classmethod
    def read(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            fault = error.errors()[0]
            name = f"BULKHEADS_{fault['loc'][0]}".upper()
            raise BulkheadsError(f"{name} is wrong. {fault['msg']}.") from None
