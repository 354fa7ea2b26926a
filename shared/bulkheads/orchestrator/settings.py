"""The orchestrator's own settings. The limits are set well above real use."""

import base64
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import (
    Field,
    HttpUrl,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)

from bulkheads.manifest import Manifest
from bulkheads.settings import WORKERS, Settings

PlanFormat = Literal["tool", "json_object", "json_schema", "text"]

MEND_DEADLINE = "Declare its slow work with job=True, or raise BULKHEADS_REQUEST_DEADLINE_SECONDS."
_KEY_BYTES = 24


class OrchestratorSettings(Settings):
    language: str = "English"
    """The language that the experts answer in."""
    plan_format: PlanFormat | None = None
    """By default, the best that the model's traits allow."""
    history_messages: int = 100
    history_chars: int = 24_000
    max_signatures: PositiveInt = 20
    policy_chars: NonNegativeInt = 24_000
    """If the experts' policies are longer together, each is shown only once it is needed."""

    max_message_chars: PositiveInt = 20_000
    max_tasks: PositiveInt = 100
    max_nesting: PositiveInt = 20
    max_rounds: PositiveInt = 6
    max_model_calls: PositiveInt = 30
    max_messages: PositiveInt = 1_000
    max_conversation_turns: PositiveInt = 10_000
    max_conversation_bytes: PositiveInt = 500 * 2**20
    max_attachment_bytes: PositiveInt = 2 * 2**20
    max_input_bytes: PositiveInt = 2**20
    max_result_bytes: PositiveInt = 2 * 2**20
    requests_per_minute: PositiveInt = 1_200
    max_runs: PositiveInt = WORKERS
    max_runs_per_user: PositiveInt = 16
    busy_tasks_per_second: PositiveFloat = 10
    request_deadline_seconds: PositiveFloat = 180
    approval_seconds: PositiveFloat = 3_600
    approver_days: float = Field(default=7, gt=0, le=3_650)
    max_waiting_per_user: PositiveInt = 20
    conversation_days: float = Field(default=30, ge=1, le=36_500)
    retention_days: float | None = Field(default=None, ge=1, le=36_500)
    judge_model: str | None = None
    judge_model_options: dict[str, Any] | None = Field(default=None, repr=False)
    """Named as `model` is. It compares two revisions' answers to tasks in words."""
    webhook_url: HttpUrl | None = None
    webhook_secret: SecretStr | None = None

    @model_validator(mode="after")
    def _can_sign_its_webhook(self) -> Self:
        if self.webhook_url and len(self.webhook_key) < _KEY_BYTES:
            raise ValueError(
                f"WEBHOOK_URL needs a WEBHOOK_SECRET of at least {_KEY_BYTES} random bytes in "
                "base64, such as `openssl rand -base64 32` prints"
            )
        return self

    @property
    def webhook_key(self) -> bytes:
        secret = self.webhook_secret.get_secret_value() if self.webhook_secret else ""
        try:
            return base64.b64decode(secret.strip().removeprefix("whsec_"), validate=True)
        except ValueError:
            return b""


def overlong_deadlines(manifests: Mapping[str, Manifest], request_seconds: float) -> list[str]:
    """A warning for each expert that would be cut off before its own deadline."""
    return [
        f"{name} has deadline_seconds = {each.limits.deadline_seconds:g}, but a request ends "
        f"after {request_seconds:g} s."
        for name, each in manifests.items()
        if each.limits.deadline_seconds > request_seconds
    ]
