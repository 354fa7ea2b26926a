"""How the knowledge base embeds text."""

from pydantic import Field

from bulkheads.settings import EnvSettings

MINILM = "Xenova/all-MiniLM-L6-v2"


class SearchSettings(EnvSettings):
    embeddings: str = MINILM
    """The default, a folder with a copy of it, LangChain's `provider:model`, or `none`."""
    min_similarity: float = Field(default=0.2, ge=-1, le=1)
    """The cosine below which a passage is not near. Each model has its own scale."""
