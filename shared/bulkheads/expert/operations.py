"""From a typed function to its line on the card and its argument check."""

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypedDict, get_type_hints

import jsonschema
import regex  # type: ignore[import-untyped]
from jsonschema import validators
from pydantic import ConfigDict, ValidationError, create_model
from referencing import Registry

from bulkheads.contract import Operation
from bulkheads.contract.card import WriteProbe
from bulkheads.contract.task import Code
from bulkheads.errors import BulkheadsError, Refused, explain
from bulkheads.expert import spelling
from bulkheads.expert.call import Call

Function = Callable[..., Awaitable[Any]]
Check = Callable[[dict[str, Any]], dict[str, Any]]
Asker = Callable[[Call, dict[str, Any]], Awaitable[tuple[str, Sequence[tuple[Any, str]]]]]
"""From the arguments so far to a question, and the value and words of each choice."""

_THREADS = 16
_FILLER = {"a", "an", "the", "this", "is", "for", "expert", "agent", "service", "handles"}


class WrongArguments(Refused):
    """The arguments do not fit the operation's schema."""

    def __init__(self, operation: str, fault: str) -> None:
        super().__init__(f"Wrong arguments for {operation}. {fault}")


def code_of(refusal: Refused) -> Code | None:
    return "wrong_arguments" if isinstance(refusal, WrongArguments) else None


class Probe(TypedDict, total=False):
    """Arguments that reach a write's `confirm`, and the user as whom they do."""

    arguments: dict[str, Any]
    user: str


@dataclass(frozen=True)
class Handler:
    operation: Operation
    function: Function
    check: Check
    """The function's keyword arguments, or `Refused` naming what is wrong."""
    canonical: Callable[[dict[str, Any]], Any]
    """The arguments in one form, however they were spelt. Wrong ones stay as they are."""
    outside: bool = False
    questions: Mapping[str, Asker] = field(default_factory=dict)


def make_handler(
    function: Callable[..., Any],
    kind: Literal["read", "write"],
    scope: str,
    examples: Sequence[str],
    verbs: Sequence[str] = (),
    outside: bool = False,
    questions: Mapping[str, Asker] | None = None,
    job: bool = False,
) -> Handler:
    name = function.__name__
    description = " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())
    if not description:
        raise BulkheadsError(f"{name} needs a docstring: planners choose it by that sentence.")
    parameters = list(inspect.signature(function).parameters.values())
    is_plain = not inspect.iscoroutinefunction(function)
    if not parameters or (is_plain and kind == "write"):
        raise BulkheadsError(
            f"Declare it as `async def {name}(call: Call, ...)`. Only a read may be a plain `def`: "
            "in a write, give a blocking call to `asyncio.to_thread`."
        )
    if job and kind == "write" and not outside:
        raise BulkheadsError(
            f"{name} cannot be a job, because its transaction would hold a lock all that time. "
            "With outside=True it holds none until it first changes `call.db`."
        )

    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for each in parameters[1:]:
        if each.name not in hints or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            raise BulkheadsError(f"{name}: `{each.name}` must be one named argument with a type.")
        fields[each.name] = (hints[each.name], ... if each.default is each.empty else each.default)
    config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
    arguments = create_model(name, __config__=config, **fields)

    operation = Operation(
        name=name,
        description=description,
        kind=kind,
        scope=scope,
        parameters=arguments.model_json_schema(),
        examples=list(examples),
        verbs=list(verbs) or ([name.split("_")[0]] if kind == "write" else []),
        job=job,
    )
    if stray := sorted(set(questions or ()) - set(operation.parameters.get("required", ()))):
        raise BulkheadsError(f"{name} has a question for `{stray[0]}`, which it does not require.")

    nested = operation.parameters.get("$defs", {}).values()
    is_open = any(each.get("additionalProperties") for each in nested)

    def check(given: dict[str, Any]) -> dict[str, Any]:
        try:
            return dict(arguments.model_validate(given, extra=None if is_open else "forbid"))
        except ValidationError as error:
            raise WrongArguments(name, f"{explain(error)}.") from None

    def canonical(given: dict[str, Any]) -> Any:
        try:
            one, other = (spelling.canonical(arguments.model_validate(given)) for _ in range(2))
        except Exception:  # an author's validator may raise anything, above all on an old record
            return given
        return one if one == other else given  # a validator that reads the clock gives no key

    run = in_threads(function, name) if is_plain else function
    return Handler(operation, run, check, canonical, outside, questions or {})


def in_threads(function: Callable[..., Any], name: str) -> Function:
    """Threads of its own: those that hang must not take the ones in which tokens are checked."""
    threads = ThreadPoolExecutor(_THREADS, name)

    async def run(call: Call, /, **arguments: Any) -> Any:
        work = partial(copy_context().run, function, call, **arguments)
        value = await asyncio.get_running_loop().run_in_executor(threads, work)
        return await value if inspect.isawaitable(value) else value  # behind a plain decorator

    return run


def schema_check(name: str, schema: dict[str, Any], filled: str | None = None) -> Check:
    """`filled` is an argument that is added later, so it counts as given and as right."""
    extend: Any = validators.extend
    kind = extend(validators.validator_for(schema), {"pattern": _pattern})
    validator = kind(schema, registry=Registry())  # which fetches no `$ref`

    def check(given: dict[str, Any]) -> dict[str, Any]:
        fault, faults = None, validator.iter_errors(given | ({filled: ""} if filled else {}))
        with suppress(re.error, regex.error):  # a pattern that only its own server can read
            fault = next((each for each in faults if list(each.path) != [filled]), None)
        if fault:
            where = "".join(f"{part}: " for part in fault.path)
            raise WrongArguments(name, f"{where}{fault.message[:200]}.")
        return given

    return check


def schema_handler(
    operation: Operation, function: Function, check: Check | None = None, *, outside: bool = False
) -> Handler:
    """For an operation that has a JSON schema and no signature. Its arguments pass unchanged."""
    closed = {"additionalProperties": False} | operation.parameters
    check = check or schema_check(operation.name, closed)

    def canonical(given: dict[str, Any]) -> Any:
        fields = {
            name: f
            for name, f in operation.parameters.get("properties", {}).items()
            if isinstance(f, dict)
        }
        chosen = {k: v for k, v in given.items() if v != fields.get(k, {}).get("default", ...)}
        return spelling.canonical(chosen)

    return Handler(operation, function, check, canonical, outside)


def _pattern(_: Any, pattern: str, value: Any, __: Any) -> Iterator[jsonschema.ValidationError]:
    """A schema's patterns are JavaScript's, which has classes that `re` lacks."""
    if isinstance(value, str) and not regex.search(pattern, value):
        yield jsonschema.ValidationError(f"{value!r} does not match {pattern}")


def read_probe(name: str, probe: Probe, handler: Handler | None = None) -> WriteProbe:
    """An author's probe, checked at start-up. An MCP tool has no handler to check it by yet."""
    try:
        if stray := sorted(set(probe) - {"arguments", "user"}):
            raise Refused(f'It takes "arguments" and "user", not {stray[0]!r}.')
        checked = WriteProbe.model_validate(probe)
        if handler:
            handler.check(checked.arguments)
    except (Refused, ValidationError) as error:
        why = explain(error) if isinstance(error, ValidationError) else error
        raise BulkheadsError(f"The probe of {name} is wrong. {why}") from None
    return checked


def check_description(name: str, description: str | None) -> None:
    own = {word.rstrip("s") for word in name.split("_")}
    words = re.findall(r"[^\W_]+", (description or "").lower())
    if all(word in _FILLER or word.rstrip("s") in own for word in words):
        raise BulkheadsError(
            f"The expert {name!r} needs a description that says more than its name, because "
            "planners choose experts by it. Say what it is for and what it is not for, such as: "
            "'Tracks parcels and redirects them. Not for refunds.'"
        )
