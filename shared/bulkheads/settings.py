"""What every process reads from its environment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AliasChoices, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from bulkheads.errors import BulkheadsError, explain

ORCHESTRATOR = "orchestrator"
ORCHESTRATOR_PORT = 2020  # not 2024, which stays free for a `langgraph dev` of your own
WORKERS = 128
"""The runs that each server is set up to execute at once."""


@contextmanager
def explained() -> Iterator[None]:
    """Turn the errors of reading settings into one that names the setting."""
    try:
        yield
    except ValidationError as error:
        raise BulkheadsError(f"A BULKHEADS_ setting is wrong. {explain(error)}") from None
    except SettingsError as error:
        raise BulkheadsError(f"A BULKHEADS_ setting is not valid JSON: {error}") from None


class EnvSettings(BaseSettings):
    """The base of every settings class: `BULKHEADS_` variables, and errors that name them."""

    model_config = SettingsConfigDict(
        env_prefix="BULKHEADS_", env_ignore_empty=True, populate_by_name=True
    )

    @classmethod
    def read(cls) -> Self:
        with explained():
            return cls()

    @classmethod
    def only(cls, **values: Any) -> Self:
        """These values and the defaults, whatever the environment holds."""
        defaults = {name: field.default for name, field in cls.model_fields.items()}
        return cls(**defaults | values)


class Settings(EnvSettings):
    """One service's settings. In development each has a default that works."""

    env: Literal["development", "production"] = "development"
    workspace: Path | None = None
    home: Path | None = None
    revision: str = Field(default="", max_length=200)
    """What cards, results and rollouts call this code. By default, a hash of its source."""
    database_url: SecretStr | None = None
    database_connections: int = Field(default=50, ge=3)
    redis_url: SecretStr | None = None
    server_postgres_url: SecretStr | None = Field(
        default=None, validation_alias=AliasChoices("POSTGRES_URI", "DATABASE_URL")
    )
    server_redis_url: SecretStr | None = Field(
        default=None, validation_alias=AliasChoices("REDIS_URI", "REDIS_URL")
    )
    """The server's own stores, by LangGraph's names or Aegra's. Only `/ready` asks them."""
    manifests: str | None = None
    sample_data: bool = True
    max_body_bytes: int = Field(default=4 * 2**20, ge=1024)

    signing_key: SecretStr | None = None
    trusted_keys: dict[str, list[str]] | None = None
    oidc_jwks_url: str | None = None
    oidc_issuer: str | None = None
    oidc_audience: str = ORCHESTRATOR
    oidc_role_claim: str = "role"
    default_role: str = "customer"
    studio: bool = True
    studio_user: str = "demo"

    time_zone: ZoneInfo | None = None
    """For the date in a prompt, where the user's own is not known. By default, UTC."""
    today: datetime | None = None
    """For tests: the date, and any time of day, that models are told in place of the real ones."""
    model: str | None = None
    """`provider:name`, or a bare name at an OpenAI-compatible endpoint."""
    model_options: dict[str, Any] | None = Field(default=None, repr=False)
    model_traits: dict[str, Any] | None = None
    openai_base_url: str | None = Field(default=None, validation_alias="OPENAI_BASE_URL")
    openai_api_key: SecretStr | None = Field(default=None, validation_alias="OPENAI_API_KEY")
    model_timeout_seconds: float = Field(default=60, gt=0)
    price_input: float | None = Field(default=None, ge=0)
    price_cached_input: float | None = Field(default=None, ge=0)
    price_cache_write: float | None = Field(default=None, ge=0)
    price_output: float | None = Field(default=None, ge=0)

    otel: bool = False
    join_traces: bool = True
    """Whether an expert's LangSmith runs go into its caller's trace, and so into that project."""
    record_prompts: bool = False
    """For `bulkheads trace --prompts`. The command turns it on, and production ignores it."""

    @property
    def production(self) -> bool:
        return self.env == "production"

    @property
    def studio_is_open(self) -> bool:
        return self.studio and not self.production

    def credential(self, variable: str) -> str | None:
        """A foreign agent's, from the variable that its manifest names."""
        return os.environ.get(variable, "").strip() or None

    @cached_property
    def root(self) -> Path:
        """The workspace: the nearest folder, from here upward, that holds `deploy/experts`."""
        if self.workspace:
            return self.workspace.absolute()
        here = Path.cwd()
        return next((up for up in (here, *here.parents) if (up / "deploy/experts").is_dir()), here)

    @cached_property
    def home_dir(self) -> Path:
        return self.root / (self.home.expanduser() if self.home else ".bulkheads")
