"""`deploy/experts/<name>.toml`: where an expert is, who may do what there, and its limits."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from bulkheads.errors import BulkheadsError, explain
from bulkheads.settings import ORCHESTRATOR, Settings
from bulkheads.text import read_text

MEMORY_SCOPE = "bulkheads:memory"
AUDIT_SCOPE = "bulkheads:audit"
ADDRESSES_FILE = "addresses.json"

Role = str | tuple[str, ...]
"""A user's role, or all of them where the sign-in provider gives several."""


class Limits(BaseModel):
    """The walls of one expert's failure domain, as each caller keeps them."""

    model_config = ConfigDict(extra="forbid")

    deadline_seconds: PositiveFloat = 30
    max_in_flight: PositiveInt = 16
    max_per_user: PositiveInt | None = None
    """By default, half of `max_in_flight`."""
    max_queued: NonNegativeInt = 128
    retries: NonNegativeInt = 2
    breaker_failures: PositiveInt = 5
    breaker_reset_seconds: PositiveFloat = 5
    answer_chars: int = Field(default=8_000, ge=100)
    data_bytes: int = Field(default=262_144, ge=100)
    history_tasks: PositiveInt = 20
    history_seconds: PositiveFloat = 7 * 24 * 3600
    job_seconds: PositiveFloat = 1_800
    max_jobs: PositiveInt = 8
    """The expert keeps these two itself, over all its replicas."""


MediaTypes = Annotated[str, Field(pattern=r"^([a-z0-9.+-]+|\*)/([a-z0-9.+-]+|\*)$")]
Stage = Literal["shadow"] | Annotated[int, Field(ge=1, le=100)]


class RolloutPlan(BaseModel):
    """How a new revision of one expert is given its users."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    stages: list[Stage] = ["shadow", 5, 25, 50, 100]
    """The percentage of users at each stage, rising to 100. Only the first may be "shadow"."""
    min_samples: PositiveInt = 50
    """The calls that each revision must have had before a stage can pass."""
    min_users: int = Field(default=3, ge=1, le=32)
    """The users that those calls must come from."""
    max_extra_errors: float = Field(default=0.02, gt=0, lt=1)
    """How far the candidate's share of errors, or of very slow calls, may lie above stable's."""
    max_extra_outcomes: float = Field(default=0.05, gt=0, le=1)
    """The same for refusals, questions, empty answers, rejected proposals and abandoned calls."""
    max_slowdown: float = Field(default=1.5, gt=1)
    """How many times the stable revision's latency the candidate's may be."""
    max_cost: float = Field(default=1.5, gt=1)
    """The same for what a task costs."""
    max_absence_seconds: PositiveFloat = 15
    """How long the candidate may be missing from its address before it is rolled back."""
    stage_seconds: float = Field(default=600, ge=0, le=30 * 24 * 3600)
    """The least time at each stage, for a rollout that moves on by itself."""
    example_seconds: float = Field(default=0, ge=0, le=24 * 3600)
    """How long a few pairs of answers that differ are kept for operators. By default none are."""

    @field_validator("stages")
    @classmethod
    def _rise_to_everyone(cls, stages: list[Stage]) -> list[Stage]:
        shares = [0 if stage == "shadow" else stage for stage in stages]
        if shares != sorted(set(shares)) or shares[-1:] != [100]:
            raise ValueError('they must rise and end at 100, such as ["shadow", 5, 25, 100]')
        return stages


_ONLY_FOREIGN = ("description", "graph", "token_env")
_NOT_FOREIGN = ("claims", "handoffs", "history", "attachments", "return_steps")


class Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: str = Field(pattern=r"^https?://[^\s/]+")
    roles: dict[str, list[str]] = {}
    callers: dict[str, list[str]] = {}
    facts: list[str] = []
    claims: list[str] = []
    """Those of the user's token that its task tokens carry."""
    handoffs: list[str] = []
    history: bool = False
    attachments: list[MediaTypes] = []
    direct_reads: bool = True
    """Whether typed tasks skip the server's queue. Tasks in words are always runs."""
    return_steps: bool = False
    limits: Limits = Limits()
    rollout: RolloutPlan = RolloutPlan()
    sealed: bool = False
    """Whether what it says goes only to the user, and to the experts in `shares_with`."""
    shares_with: list[str] = []
    traced: bool = False
    """Whether tracers, such as LangSmith, may record what it says although it is sealed."""
    trusted: bool = False
    """Whether its results are free of text that could steer a model, such as an article's."""
    user_tasks: bool = False
    """Whether users may send typed tasks and edits to operations that are meant for a model."""

    protocol: Literal["bulkheads", "langgraph", "a2a"] = "bulkheads"
    description: str = Field(default="", max_length=2_000)
    graph: str = ""
    token_env: str = Field(default="", pattern=r"^([A-Z_][A-Z0-9_]*)?$")

    @property
    def is_foreign(self) -> bool:
        return self.protocol != "bulkheads"

    @property
    def is_untraced(self) -> bool:
        return self.sealed and not self.traced

    @property
    def granted(self) -> set[str]:
        """The scopes that it gives to anyone."""
        return set[str]().union(*self.roles.values(), *self.callers.values())

    @model_validator(mode="after")
    def _suits_its_protocol(self) -> Self:
        for key in _NOT_FOREIGN if self.is_foreign else _ONLY_FOREIGN:
            if getattr(self, key):
                raise ValueError(f'`{key}` does not go with protocol = "{self.protocol}"')
        if self.is_foreign and not self.description.strip():
            raise ValueError("a foreign agent needs a `description`, by which planners choose it")
        if bool(self.graph) != (self.protocol == "langgraph"):
            raise ValueError('`graph` and protocol = "langgraph" go together')
        return self

    @model_validator(mode="after")
    def _keeps_its_seal(self) -> Self:
        if self.shares_with and not self.sealed:
            raise ValueError("`shares_with` needs sealed = true")
        if self.traced and not self.sealed:
            raise ValueError("`traced` needs sealed = true, since an open expert is traced anyway")
        if self.sealed and (stray := sorted(self.callers.keys() - set(self.shares_with))):
            raise ValueError(f"it is sealed, so its caller {stray[0]} must be in `shares_with`")
        return self

    def ceiling(self, caller: str) -> frozenset[str] | None:
        """The most that a caller may claim here; None for one that may not call at all."""
        if caller == ORCHESTRATOR:
            return frozenset({MEMORY_SCOPE, AUDIT_SCOPE}).union(*self.roles.values())
        return frozenset(self.callers[caller]) if caller in self.callers else None

    def grant(self, caller: str, role: Role | None) -> frozenset[str]:
        """The scopes of a caller that acts for a user of this role, or (no role) for itself."""
        if role is None:
            return frozenset(self.callers.get(caller, ()))
        names = [role] if isinstance(role, str) else role
        wanted = frozenset(scope for name in names for scope in self.roles.get(name, ()))
        return (self.ceiling(caller) or frozenset()) & wanted


_MANIFESTS = TypeAdapter(dict[str, Manifest])


def check_name(name: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name) or name in (ORCHESTRATOR, "users"):
        raise BulkheadsError(
            f"{name!r} cannot name an expert. Use up to 40 lower-case letters, digits and "
            "underscores, such as 'shipping'; 'orchestrator' and 'users' are taken."
        )


def is_trusted(expert: str, manifests: Mapping[str, Manifest]) -> bool:
    return expert in manifests and manifests[expert].trusted


def check_seals(manifests: Mapping[str, Manifest]) -> None:
    """Raise unless whoever is given sealed data keeps it as well. It needs the whole fleet's."""
    for name, manifest in manifests.items():
        for other in manifest.shares_with:
            if other not in manifests:
                raise BulkheadsError(f"{name} shares with {other}, which is no expert.")
            if not manifests[other].sealed:
                raise BulkheadsError(
                    f"{name} shares with {other}, so {other} needs sealed = true in its manifest."
                )
            if manifests[other].traced and not manifest.traced:
                raise BulkheadsError(
                    f"{name} shares with {other}, so the traces of {other} would hold what {name} "
                    f"says. Remove traced = true from {other}, or add it to {name}."
                )


def may_be_traced(service: str, manifests: Mapping[str, Manifest]) -> bool:
    """False if the service is, or is given the words of, an expert that no tracer may record."""
    return not any(
        each.is_untraced and service in (name, ORCHESTRATOR, *each.shares_with)
        for name, each in manifests.items()
    )


def read_manifests(root: Path) -> dict[str, Manifest]:
    """The manifests of a workspace, by expert."""
    manifests = {}
    for path in sorted((root / "deploy/experts").glob("[!.]*.[tT][oO][mM][lL]")):
        check_name(path.stem)
        try:
            manifests[path.stem] = Manifest.model_validate(tomllib.loads(read_text(path)))
        except tomllib.TOMLDecodeError as error:
            raise BulkheadsError(f"{path} is not valid TOML: {error}") from None
        except ValidationError as error:
            raise BulkheadsError(f"{path} is wrong. {explain(error)}") from None
    return manifests


def load_manifests(settings: Settings) -> dict[str, Manifest]:
    """From `BULKHEADS_MANIFESTS`, since an image holds no `deploy/`; else from the workspace."""
    if settings.manifests is None:
        moved = local_addresses(settings)
        return {
            name: manifest.model_copy(update={"url": moved.get(name, manifest.url)})
            for name, manifest in read_manifests(settings.root).items()
        }
    try:
        return _MANIFESTS.validate_json(settings.manifests)
    except ValidationError as error:
        raise BulkheadsError(f"BULKHEADS_MANIFESTS is wrong. {explain(error)}") from None


def local_addresses(settings: Settings) -> dict[str, str]:
    """Where `bulkheads up` put each service, while it runs: `--port` moves them."""
    path = settings.home_dir / ADDRESSES_FILE
    return json.loads(path.read_text()) if path.exists() and not settings.production else {}


def manifests_setting(manifests: dict[str, Manifest], service: str) -> str:
    """One service's `BULKHEADS_MANIFESTS`: its own manifest, and those of the experts it calls."""
    part = {
        name: manifest
        for name, manifest in manifests.items()
        if name == service or manifest.ceiling(service) is not None
    }
    return _MANIFESTS.dump_json(part, exclude_defaults=True).decode()
