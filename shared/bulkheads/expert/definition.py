"""`Expert`: a name, a description and typed functions."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from fastapi import FastAPI
from langgraph.pregel import Pregel
from langgraph_sdk import Auth
from sqlalchemy import MetaData

from bulkheads.contract import Card
from bulkheads.errors import BulkheadsError
from bulkheads.expert import serving
from bulkheads.expert.importing import Importer
from bulkheads.expert.operations import Function, Handler, check_description, make_handler
from bulkheads.expert.service import Background, Blueprint, Service
from bulkheads.identity.auth import make_auth
from bulkheads.manifest import check_name
from bulkheads.settings import Settings

F = TypeVar("F", bound=Function)


class Expert:
    """One expert. Its card, argument checks, approvals and agent come from its functions.

    Args:
        name: Also its folder, graph id and manifest.
        description: What it is for and what it is not for. Planners choose it by this.
        examples: Requests for the expert as a whole, for the offline planner.
        prompt: What its agent is told, beyond the description, for tasks given in words.
        instructions_only: Keep its operations from the planner.
        migrations: A folder of Alembic revisions, applied at start-up.
        tables: Tables to create if missing, until you need to change one.
        sample: What its importer loads on the first start in development.
    """

    def __init__(
        self,
        name: str,
        description: str = "",
        *,
        examples: Sequence[str] = (),
        prompt: str = "",
        instructions_only: bool = False,
        migrations: Path | None = None,
        tables: MetaData | None = None,
        sample: Path | None = None,
    ) -> None:
        check_name(name)
        check_description(name, description)
        self.name = name
        card = Card(
            name=name,
            description=description,
            examples=list(examples),
            instructions_only=instructions_only,
        )
        self._blueprint = Blueprint(card, prompt, migrations, tables, sample)

    def read(self, *, scope: str, examples: Sequence[str] = ()) -> Callable[[F], F]:
        """Declare `async def name(call: Call, ...)` as an operation that changes nothing."""

        def declare(function: F) -> F:
            self._add(make_handler(function, "read", scope, examples))
            return function

        return declare

    def write(
        self,
        *,
        scope: str,
        examples: Sequence[str] = (),
        verbs: Sequence[str] = (),
        outside: bool = False,
    ) -> Callable[[F], F]:
        """Declare an operation that changes something, after `await call.confirm(...)`.

        Args:
            verbs: Words that ask for it, for the offline planner. By default, its first word.
            outside: It changes another system, which no transaction of ours can undo. It is
                never run twice, a crash after `confirm` leaves it `unknown`, and its
                `call.db` only reads.
        """

        def declare(function: F) -> F:
            self._add(make_handler(function, "write", scope, examples, verbs, outside))
            return function

        return declare

    def importer(self, function: Importer) -> Importer:
        """Declare what `bulkheads import` runs, in one transaction. It returns a summary."""
        self._blueprint.importer = function
        return function

    def background(self, function: Background) -> Background:
        """Declare `async def job(database)`, started with the service and cancelled at its end."""
        self._blueprint.background.append(function)
        return function

    @property
    def card(self) -> Card:
        return self._blueprint.card

    def compile(self) -> Pregel[Any, Any, Any, Any]:
        """The graph for `langgraph.json`: `{"task": Task}` in, `{"result": Result}` out."""
        return serving.make_graph(self._service)

    def app(self) -> FastAPI:
        """The routes for `http.app` in `langgraph.json`."""
        return serving.make_expert_app(self._service)

    def auth(self) -> Auth:
        """The handler for `auth.path` in `langgraph.json`."""
        return make_auth(self._service.verifier, self._service.database)

    @cached_property
    def _service(self) -> Service:
        return Service(self._blueprint, Settings.read())

    def _add(self, handler: Handler) -> None:
        name = handler.operation.name
        if name in self._blueprint.handlers:
            raise BulkheadsError(f"{self.name} has two operations named {name}.")
        self._blueprint.handlers[name] = handler
        self._blueprint.card.operations.append(handler.operation)
