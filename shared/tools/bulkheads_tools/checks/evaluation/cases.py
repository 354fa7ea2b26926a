"""A file of cases: one JSON object a line, all single requests or all conversations."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from bulkheads.admin.trial.phrases import Phrase
from bulkheads.errors import BulkheadsError, explain
from bulkheads.identity.tokens import UserId
from bulkheads.manifest import check_name
from bulkheads.text import read_text


def _check_text(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text


def _check_expert(name: str) -> str:
    try:
        check_name(name)
    except BulkheadsError as error:
        raise ValueError(str(error)) from None
    return name


Decision = Literal["approve", "reject"]
_ANY_CASE = BeforeValidator(
    lambda given: given.strip().lower() if isinstance(given, str) else given
)
_Decisions = Annotated[
    list[Annotated[Decision, _ANY_CASE]],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]
_Text = Annotated[str, AfterValidator(_check_text)]
_Expert = Annotated[str, _ANY_CASE, AfterValidator(_check_expert)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class RequestCase(_Strict):
    request: _Text
    experts: list[_Expert]
    operations: list[str] | None = None
    """Where given, the plan must hold just these too."""


class Move(_Strict):
    """What the customer does next: type a message, or decide the cards that wait."""

    say: _Text | None = None
    decide: _Decisions = []
    """One decision for each card, or one for them all."""

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if bool(self.say) == bool(self.decide):
            raise ValueError("a turn needs either `say` or `decide`")
        return self


class Write(_Strict):
    expert: _Expert
    operation: str
    arguments: dict[str, Any] = {}

    def __str__(self) -> str:
        return f"{self.expert}.{self.operation} {json.dumps(self.arguments, ensure_ascii=False)}"


class ConversationCase(_Strict):
    id: str = Field(pattern=r"^\w[\w.-]{0,99}$")  # it names a file
    user: UserId
    role: str
    turns: list[Move] = []
    scenario: _Text | None = None
    writes: list[Write] = []
    tell: list[Phrase] = []
    never: list[Phrase] = []

    @model_validator(mode="after")
    def _is_fixed_or_played(self) -> Self:
        if bool(self.turns) == bool(self.scenario):
            raise ValueError("a case needs one of `request`, `turns` and `scenario`")
        return self


@dataclass
class Cases:
    path: Path
    requests: list[RequestCase] = field(default_factory=list)
    conversations: dict[int, ConversationCase] = field(default_factory=dict)
    """By the number of their line."""

    def error(self, line: int, fault: str) -> BulkheadsError:
        return wrong(self.path, line, fault)


def read_cases(path: Path, user: str, role: str) -> Cases:
    """`user` and `role` are for the conversations that name none."""
    cases = Cases(path)
    for number, given in json_lines(path):
        with blaming(path, number):
            _add(cases, number, given, {"id": str(number), "user": user, "role": role})
    return cases


def json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object, with the number of its line."""
    if not (text := read_text(path)).strip():
        raise BulkheadsError(f"{path} holds no cases.")
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        with blaming(path, number):
            given = json.loads(line)
        if not isinstance(given, dict):
            raise wrong(path, number, 'Write an object, such as {"request": "...", "experts": []}.')
        # A stray space would make " ann" another user, who owns nothing.
        yield number, {key: v.strip() if isinstance(v, str) else v for key, v in given.items()}


@contextmanager
def blaming(path: Path, line: int) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        fault = f"It is not JSON: {error.msg}, at column {error.colno}."
        form = "Write each case as one object on one line, with no list or comment around it."
        raise wrong(path, line, f"{fault} {form}") from None
    except ValidationError as error:
        raise wrong(path, line, explain(error)) from None


def wrong(path: Path, line: int, fault: str) -> BulkheadsError:
    return BulkheadsError(f"{path}, line {line}, is wrong. {fault}")


def _add(cases: Cases, number: int, given: dict[str, Any], defaults: dict[str, str]) -> None:
    if given.keys() & RequestCase.model_fields.keys() and not given.keys() & {"turns", "scenario"}:
        cases.requests.append(RequestCase.model_validate(given))
    else:
        case = ConversationCase.model_validate(defaults | given)
        if any(other.id.casefold() == case.id.casefold() for other in cases.conversations.values()):
            raise cases.error(number, f"An earlier case has the id {case.id!r}.")
        cases.conversations[number] = case
    if cases.requests and cases.conversations:
        fault = "Requests and conversations run on different fleets, so give each kind a file."
        raise cases.error(number, fault)
