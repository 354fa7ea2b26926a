"""Facts about a user that must agree everywhere. Only the orchestrator stores and changes them."""

from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, create_model, model_validator
from pydantic_core import to_jsonable_python

from bulkheads.contract.caps import compact
from bulkheads.errors import BulkheadsError
from bulkheads.storage.memory import Memory

Word = Annotated[str, StringConstraints(max_length=40, pattern=r"^[\w ()-]*$")]

_MOST_CHARS = 4_000


class _BuiltIn(BaseModel):
    language: Word | None = None
    preferences: Annotated[str, StringConstraints(max_length=500)] | None = None
    time_zone: ZoneInfo | None = None
    tier: Word | None = Field(default=None, frozen=True)

    @model_validator(mode="after")
    def _fits_in_a_prompt(self) -> "_BuiltIn":
        for name, value in self:
            if len(compact(value)) > _MOST_CHARS:
                raise ValueError(f"{name} is over the limit of {_MOST_CHARS:,} characters")
        return self


class FactSchema:
    """Which facts there are: the built-in ones, and the fields of the author's model."""

    def __init__(self, authors: type[BaseModel] | None = None) -> None:
        if authors and not (isinstance(authors, type) and issubclass(authors, BaseModel)):
            raise BulkheadsError("`facts` must be a pydantic model: the class, not an instance.")
        bases = (authors, _BuiltIn) if authors else (_BuiltIn,)
        self._fields = {name: f for base in bases[::-1] for name, f in base.model_fields.items()}
        self.operators_only = {"tier", *(name for name, f in self._fields.items() if f.frozen)}
        # Facts are set one at a time, so none is required.
        optional: dict[str, Any] = {
            name: (field.rebuild_annotation(), None) for name, field in self._fields.items()
        }
        config = ConfigDict(extra="forbid", validate_default=False)
        self._model = create_model("Facts", __base__=bases, __config__=config, **optional)

    @property
    def own(self) -> list[str]:
        """The facts that users may set for themselves, directly or through the planner."""
        return [name for name in self._fields if name not in self.operators_only]

    def describe_own(self) -> list[str]:
        abouts = ((name, self._fields[name].description) for name in self.own)
        return [f"{name} ({about})" if about else name for name, about in abouts]

    def defaults(self) -> dict[str, Any]:
        optional = {name: f for name, f in self._fields.items() if not f.is_required()}
        values = {name: f.get_default(call_default_factory=True) for name, f in optional.items()}
        return {name: to_jsonable_python(v) for name, v in values.items() if v is not None}

    def check(self, given: dict[str, Any]) -> dict[str, Any]:
        """Return the changes as JSON, or raise `ValidationError`. An empty text removes a fact."""
        removed = {name: "" for name in self._fields if given.get(name) == ""}
        values = {k: v for k, v in given.items() if v is not None and k not in removed}
        checked = self._model.model_validate(values)
        return checked.model_dump(mode="json", include=set(values)) | removed


class Facts:
    def __init__(self, schema: FactSchema, memory: Memory) -> None:
        self.schema, self._memory = schema, memory

    async def load(self, user: str) -> dict[str, Any]:
        return self.schema.defaults() | await self._memory.load(user)

    async def forgotten_since(self, user: str, since: float) -> bool:
        return await self._memory.forgotten_since(user, since)

    async def remember(self, user: str, changes: dict[str, Any], *, since: float) -> dict[str, Any]:
        """Store checked changes, unless the user was forgotten after their request arrived."""
        async with self._memory.editing(user, since=since) as known:
            for name, value in changes.items():
                if value == "":
                    known.pop(name, None)
                else:
                    known[name] = value
        return known
