"""The documented API as text. `make api` runs this module, which writes it to api.txt."""

import dataclasses
import inspect
import os
import re
import tempfile
import types
import typing
from pathlib import Path
from unittest.mock import patch

from pydantic import BaseModel
from typer.main import get_command

import bulkheads
import bulkheads.testing
from bulkheads.manifest import Manifest
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads_tools.cli import app
from bulkheads_tools.local.settings import CommandSettings

SNAPSHOT = Path(__file__).with_name("api.txt")
DOCS = Path(__file__).parents[2] / "docs"

MADE_BY_THE_LIBRARY = {"Call", "Database", "ImportJob", "ExpertHarness", "OrchestratorHarness"}
"""Users are handed these, so their constructors are private."""
FOR_THE_LIBRARY = {
    *("Card.operation", "Result.of"),
    *("Database.url", "Database.postgres", "Database.memory", "Handoff.task"),
}
"""The manual has these words, but in another sense, or as being for the library's own use."""


def snapshot():
    parts = {"Python": python(), "Commands": usages(), "Routes": routes()}
    parts["Settings"] = (f"{name}: {about}" for name, about in sorted(settings().items()))
    parts["The manifest"] = (f"{name}: {about}" for name, about in sorted(manifest()))
    sections = ("\n".join([f"## {title}", *lines]) for title, lines in parts.items())
    return "\n\n".join(["# The documented API. `make api` writes this file.", *sections]) + "\n"


def python():
    """Yield each public name, and those of its members that the manual writes as code."""
    manual = "\n".join(page.read_text("utf-8") for page in sorted(DOCS.glob("*.md")))
    code = " ".join(re.findall(r"```.*?```|`[^`\n]+`", manual, re.DOTALL))
    documented = set(re.findall(r"[.`]([a-z]\w*)", code))
    for module in (bulkheads, bulkheads.testing):
        for name in sorted(module.__all__):
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if not inspect.isclass(value):
                yield _function(path, value)
                continue
            has_own = "__init__" in vars(value) and name not in MADE_BY_THE_LIBRARY
            bases = [base.__name__ for base in value.__bases__ if base is not object]
            line = _function(path, value.__init__).removesuffix(" -> None") if has_own else path
            yield f"class {line}" + "".join(f" extends {base}" for base in bases)
            for member, about in sorted(dict(_members(value)).items()):
                if member in documented and f"{name}.{member}" not in FOR_THE_LIBRARY:
                    yield f"    {about}"


def _members(cls):
    if issubclass(cls, BaseModel):
        yield from ((name, f"{name}: {_field(each)}") for name, each in cls.model_fields.items())
    elif dataclasses.is_dataclass(cls):
        yield from ((f.name, f"{f.name}: {_type(f.type)}") for f in dataclasses.fields(cls))
    elif "__init__" in vars(cls):
        source = inspect.getsource(cls.__init__)
        for targets in re.findall(r"^ +(self\..*?) = ", source, re.MULTILINE):
            yield from ((name, name) for name in re.findall(r"self\.(\w+)", targets))
    for name, member in vars(cls).items():
        if name in getattr(cls, "__dataclass_fields__", ()):
            continue
        if getter := getattr(member, "fget", None) or getattr(member, "func", None):
            yield name, f"{name}: {_type(inspect.signature(getter).return_annotation)}"
        elif inspect.isfunction(function := getattr(member, "__func__", member)):
            yield name, _function(name, function)


class _Text(str):
    """It has no quotes when `inspect` prints a signature."""

    __repr__ = str.__str__


def _function(name, function):
    signature = inspect.signature(function)
    parameters = [
        each.replace(
            annotation=each.empty if each.annotation is each.empty else _type(each.annotation),
            default=_Text("...") if inspect.isfunction(each.default) else each.default,
        )
        for each in signature.parameters.values()
        if each.name not in ("self", "cls") and not each.name.startswith("_")
    ]
    shown = inspect.Signature(parameters, return_annotation=_type(signature.return_annotation))
    return f"{'async ' if inspect.iscoroutinefunction(function) else ''}{name}{shown}"


def _type(hint):
    """Write a type without its modules. Python's own spelling differs between versions."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(hint, list):
        text = f"[{', '.join(map(_type, hint))}]"
    elif origin is typing.Annotated:
        text = _type(arguments[0])
    elif origin is typing.Literal:
        text = " | ".join(map(repr, arguments))
    elif origin in (typing.Union, types.UnionType):
        text = " | ".join(map(_type, arguments))
    elif origin:
        text = origin.__name__ + _type(list(arguments))
    elif hint in (types.NoneType, ...):
        text = "..." if hint is ... else "None"
    else:
        text = getattr(hint, "__forward_arg__", None) or getattr(hint, "__name__", str(hint))
    return _Text(text)


def _field(field):
    if field.is_required():
        return _type(field.annotation)
    is_made = field.default_factory or isinstance(field.default, BaseModel | Path)
    return f"{_type(field.annotation)} = {'...' if is_made else repr(field.default)}"


def commands(path="bulkheads", group=None):
    """Yield each command and subcommand with its full name."""
    for name, command in sorted(getattr(group or get_command(app), "commands", {}).items()):
        if not command.hidden:
            yield f"{path} {name}", command
            yield from commands(f"{path} {name}", command)


def usages():
    for path, command in commands():
        if not hasattr(command, "commands"):
            shown = (each for each in command.params if not getattr(each, "hidden", False))
            yield " ".join([path, *map(_parameter, shown)])


def _parameter(parameter):
    text = parameter.name.upper()
    if parameter.opts[0].startswith("-"):
        text = "|".join([*parameter.opts, *parameter.secondary_opts])
        text += "" if parameter.is_flag else f"={parameter.default or '_'}"
    text += "..." if parameter.multiple or parameter.nargs == -1 else ""
    return text if parameter.required else f"[{text}]"


def routes():
    others = {name: value for name, value in os.environ.items() if "BULKHEADS_" not in name.upper()}
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, others, clear=True):
        os.environ["BULKHEADS_HOME"] = home
        os.environ["BULKHEADS_MANIFESTS"] = '{"expert": {"url": "http://127.0.0.1:1"}}'
        expert = bulkheads.Expert("expert", "It stands for any expert.")

        @expert.read(scope="expert")
        async def look(call: bulkheads.Call) -> None:
            """An expert needs an operation."""

        apps = {"orchestrator": bulkheads.Orchestrator().app(), "expert": expert.app()}
    return [
        f"{service}: {verb.upper()} {path}"
        for service, each in apps.items()
        for path, verbs in sorted(each.openapi()["paths"].items())
        for verb in sorted(verbs)
        if path != "/info"  # the LangGraph API's own
    ]


def settings():
    found = {}
    for model in (CommandSettings, OrchestratorSettings):
        for name, field in model.model_fields.items():
            alias = field.validation_alias or f"BULKHEADS_{name.upper()}"
            found |= dict.fromkeys(getattr(alias, "choices", [alias]), _field(field))
    return found


def manifest(model=Manifest, table=""):
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from manifest(type(field.default), f"{table}{name}.")
        else:
            yield f"{table}{name}", _field(field)


if __name__ == "__main__":
    SNAPSHOT.write_text(snapshot(), "utf-8")
