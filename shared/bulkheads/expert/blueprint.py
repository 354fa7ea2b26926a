"""What an author has declared on an `Expert`, before it is joined to an environment."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import MetaData

from bulkheads.contract import Card, Result
from bulkheads.contract.card import WriteProbe
from bulkheads.errors import BulkheadsError
from bulkheads.expert.importing import Importer
from bulkheads.expert.operations import Handler
from bulkheads.models.chat import ModelChoice
from bulkheads.storage.database import Database

Background = Callable[[Database, Any], Awaitable[None]]
Lifespan = Callable[[Database], AbstractAsyncContextManager[Any]]


@dataclass
class Blueprint:
    card: Card
    prompt: str
    model: ModelChoice
    migrations: Path | None
    tables: MetaData | None
    sample: Path | None
    handlers: dict[str, Handler] = field(default_factory=dict)
    probes: dict[str, WriteProbe | None] = field(default_factory=dict)
    """By write. `None` says that nothing can lead to that write."""
    importer: Importer | None = None
    lifespan: Lifespan | None = None
    background: list[Background] = field(default_factory=list)
    wrapped: Callable[[Any], Awaitable[Result]] | None = None
    """Takes every task, where the expert wraps a graph."""
    unloaded: list[Callable[[], Awaitable[list[Handler]]]] = field(default_factory=list)
    """The sources of operations, such as MCP servers, that have not answered yet."""

    def add(self, *handlers: Handler) -> None:
        names = [handler.operation.name for handler in handlers]
        for name in names:
            if name in self.handlers or names.count(name) > 1:
                raise BulkheadsError(f"{self.card.name} has two operations named {name}.")
        self.handlers |= {handler.operation.name: handler for handler in handlers}
        self.card.operations += [handler.operation for handler in handlers]


def as_lifespan(function: Callable[..., Any]) -> Lifespan:
    """Take an async generator. `@asynccontextmanager` and the `database` argument are optional."""
    parameters = inspect.signature(function).parameters
    if not inspect.isasyncgenfunction(inspect.unwrap(function)) or len(parameters) > 1:
        raise BulkheadsError(
            f"Declare the lifespan as `async def {function.__name__}()`, with one `yield` in it."
        )
    opener = asynccontextmanager(function) if inspect.isasyncgenfunction(function) else function
    return opener if parameters else lambda _: opener()


def as_background(function: Callable[..., Awaitable[None]]) -> Background:
    """Take `work(database)` or `work(database, state)`."""
    state = inspect.signature(function).parameters.get("state")
    if state and state.default is state.empty:
        return lambda database, state: function(database, state=state)
    return lambda database, _: function(database)
