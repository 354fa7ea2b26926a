"""`Expert`: a name, a description and typed functions."""

import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from fastapi import FastAPI
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel
from langgraph_sdk import Auth
from sqlalchemy import MetaData

from bulkheads.contract import Card
from bulkheads.contract.card import GUIDANCE_CHARS, WriteProbe
from bulkheads.defining import check_defined_once, file_run_by_server
from bulkheads.errors import BulkheadsError
from bulkheads.expert import serving
from bulkheads.expert.adapters.graph.running import Wrapped
from bulkheads.expert.blueprint import Blueprint, as_background, as_lifespan
from bulkheads.expert.call import Call
from bulkheads.expert.importing import Importer
from bulkheads.expert.operations import (
    Asker,
    Function,
    Probe,
    check_description,
    make_handler,
    read_probe,
)
from bulkheads.expert.service import Service
from bulkheads.identity.auth import make_auth
from bulkheads.manifest import check_name
from bulkheads.models.chat import ModelChoice
from bulkheads.settings import Settings
from bulkheads.storage.owners import ThreadOwners
from bulkheads.text import read_text

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware

F = TypeVar("F", bound=Function)
L = TypeVar("L", bound=Callable[..., Any])


class Expert:
    """One expert. Its card, argument checks, approvals and agent come from its functions.

    Args:
        name: Also its folder, graph id and manifest.
        description: What it is for and what it is not for. Planners choose it by this.
        guidance: A few lines that the planner is always shown, such as what to look up first.
        policy: The rules for its writes, as text or a file, of any length. The planner is shown
            them, and the expert's own model checks each write against them before it is proposed.
        examples: Requests for the expert as a whole, for the offline planner.
        prompt: What its agent is told, beyond the description, for tasks given in words.
        model: A LangChain chat model, or `"provider:name"`. By default, `BULKHEADS_MODEL`.
        middleware: LangChain's middleware, for every model call of its agent.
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
        guidance: str = "",
        policy: str | Path = "",
        examples: Sequence[str] = (),
        prompt: str = "",
        model: BaseChatModel | str | None = None,
        middleware: Sequence["AgentMiddleware[Any, Any]"] = (),
        instructions_only: bool = False,
        migrations: Path | None = None,
        tables: MetaData | None = None,
        sample: Path | None = None,
    ) -> None:
        check_name(name)
        check_description(name, description)
        if len(guidance := inspect.cleandoc(guidance)) > GUIDANCE_CHARS:
            raise BulkheadsError(
                f"The guidance of {name} has {len(guidance):,} characters, and the limit is "
                f"{GUIDANCE_CHARS:,}. Enforce rules in its operations, or give it a `policy`."
            )
        self.name = name
        self._defined_in = file_run_by_server()
        card = Card(
            name=name,
            description=description,
            guidance=guidance,
            policy=_read_policy(name, policy),
            examples=list(examples),
            instructions_only=instructions_only,
        )
        self._blueprint = Blueprint(
            card, prompt, ModelChoice(model, middleware), migrations, tables, sample
        )

    def read(
        self, *, scope: str, examples: Sequence[str] = (), job: bool = False
    ) -> Callable[[L], L]:
        """Declare `async def name(call: Call, ...)` as an operation that changes nothing.

        A plain `def` runs in a thread, so it may block, but cannot use `call.db`.

        Args:
            job: It takes long. Its task ends as `pending` at once, and it runs in the background
                for up to the manifest's `job_seconds`. After a crash it is run again.
        """

        def declare(function: L) -> L:
            self._blueprint.add(make_handler(function, "read", scope, examples, job=job))
            return function

        return declare

    def write(
        self,
        *,
        scope: str,
        examples: Sequence[str] = (),
        verbs: Sequence[str] = (),
        outside: bool = False,
        probe: Probe | None = None,
        questions: Mapping[str, Asker] | None = None,
        job: bool = False,
    ) -> Callable[[F], F]:
        """Declare an operation that changes something, after `await call.confirm(...)`.

        Args:
            verbs: Words that ask for it, for the offline planner. By default, its first word.
            outside: It changes another system, which no transaction of ours can undo. It is
                never run twice, and a crash after `confirm` leaves it `unknown`. Call the other
                system first, and then record its answer in `call.db`.
            probe: `{"arguments": {...}, "user": "..."}` with which `bulkheads verify` reaches
                `confirm`, where made-up arguments do not. Name a sample or spare account, or
                leave `user` out for a new user who owns nothing.
            questions: How the offline planner asks for a required argument, by its name:
                `async def ask(call, known)` returns a question and its `(value, words)` choices.
            job: Once it is approved, it runs in the background. It needs `outside`.
        """

        def declare(function: F) -> F:
            handler = make_handler(
                function, "write", scope, examples, verbs, outside, questions, job
            )
            self._blueprint.add(handler)
            if probe is not None:
                name = handler.operation.name
                self._blueprint.probes[name] = read_probe(name, probe, handler)
            return function

        return declare

    def tools(
        self,
        tools: Iterable[BaseTool | Callable[..., Any]],
        *,
        reads: Collection[str] = (),
        read_scope: str,
        write_scope: str,
        user_argument: str | None = None,
        effects: Mapping[str, Callable[..., str]] | None = None,
        refusals: Iterable[type[Exception]] = (),
        to_context: Callable[[Call], Any] | None = None,
        examples: Mapping[str, Sequence[str]] | None = None,
        probe: Mapping[str, Probe] | None = None,
    ) -> None:
        """Take LangChain tools and plain functions as operations, as they are.

        They may be sync or async, and may ask for `ToolRuntime`, the config or the store. The store
        is in this expert's own database.

        Args:
            reads: The names of those that change nothing. Every other is an outside write, and
                needs approval.
            user_argument: An argument that is filled from the token and hidden, in each tool that
                has it.
            effects: By a write's name, a function that is given its arguments as keywords, and
                returns the words that the user approves. By default, a line for each argument.
            refusals: The exceptions with which the tools say no, having changed nothing, such as
                `ValueError`. The user may read their messages. `ToolException` is always one.
            to_context: Their `runtime.context`, from the call. By default it has only `user_id`.
            examples: Requests for each tool, for the offline planner.
            probe: As for `write`, for each tool whose schema refuses made-up arguments.
        """
        from bulkheads.expert.adapters.tools import Tools  # LangGraph's ToolNode is slow to import

        options = user_argument, effects or {}, tuple(refusals), to_context, examples or {}
        handlers = Tools(reads, read_scope, write_scope, *options).handlers(tools)
        writes = {each.operation.name: each for each in handlers if each.operation.kind == "write"}
        for name, each in (probe or {}).items():
            if name not in writes:
                raise BulkheadsError(f"The tool {name!r} has a probe, but is no write.")
            self._blueprint.probes[name] = read_probe(name, each, writes[name])
        self._blueprint.add(*handlers)

    def wrap(
        self,
        graph: Pregel[Any, Any, Any, Any],
        *,
        scope: str,
        to_input: Callable[[Call, str], Any] | None = None,
        to_context: Callable[[Call], Any] | None = None,
        to_resume: Callable[[Any, str], Any] | None = None,
        to_reply: Callable[[Any], Any] | None = None,
        keep_seconds: float = 24 * 3600,
        probe: str | Literal[False] | None = None,
        stream: Collection[str] | None = None,
        job: bool = False,
    ) -> None:
        """Give every task in words to an existing graph or `create_agent` agent.

        Its `interrupt()` becomes a question to the user. Its human-in-the-loop middleware, or an
        interrupt in Agent Inbox's format, becomes an approval. What follows an answer or an
        approval runs at most once. It keeps its own model and middleware, so give it your list
        yourself: `create_agent(..., middleware=...)`.

        Args:
            to_input: Its input, from the call and the request. By default, `call.history` and one
                user message, with the task's attachments.
            to_context: Its `context`, from the call. By default, the defaults of its schema.
            to_resume: What `interrupt()` returns, from its value and the user's reply. By
                default, the reply. Raise `NeedsInput` to ask again.
            to_reply: The answer, from its output. By default, the last message.
            keep_seconds: How long a paused thread waits.
            probe: A request with which `bulkheads verify` leads the graph to an approval, or
                `False` if the graph never asks for one.
            stream: The nodes whose models' words nothing checks or replaces, so that they may reach
                the user as they are written. By default, only the model of a `create_agent` agent
                that ends the graph, unless `to_reply` or middleware may change its words.
            job: The graph takes long, so it runs in the background, as a read with `job` does.
        """
        wrapped = Wrapped(graph, to_input, to_context, to_resume, to_reply, keep_seconds, stream)
        ask = make_handler(wrapped.ask, "read", scope, (), job=job)
        run_tools = make_handler(wrapped.run_tools, "write", scope, (), outside=True, job=job)
        run_tools.operation.verbs = []  # no words ask for it
        self._blueprint.add(ask, run_tools)
        if probe is not None:
            self._blueprint.probes["run_tools"] = WriteProbe(instruction=probe) if probe else None
        self._blueprint.wrapped = wrapped.work
        self._blueprint.card.instructions_only = True

    def mcp(
        self,
        connection: Mapping[str, Any],
        *,
        allow: Collection[str],
        reads: Collection[str] = (),
        read_scope: str,
        write_scope: str,
        user_argument: str | None = None,
        effects: Mapping[str, Callable[..., str]] | None = None,
        examples: Mapping[str, Sequence[str]] | None = None,
        probe: Mapping[str, Probe] | None = None,
    ) -> None:
        """Take operations from an MCP server. It needs the `mcp` extra.

        Args:
            connection: Such as `{"transport": "streamable_http", "url": ...}`, or
                `{"transport": "stdio", "command": ..., "args": [...]}`.
            allow: The tools to take, by name or by a pattern such as `"get_*"`. No other can be
                called.
            reads: Those that change nothing. Every other is an outside write, and needs approval.
                So does one that only a pattern names, if its server's hints say that it may write.
            user_argument: An argument of each tool, which is filled from the token and hidden.
            effects: For a write, a function that takes its arguments as keywords and returns the
                words that the user approves. By default, each argument has a labelled line.
            examples: Requests for each tool, for the offline planner.
            probe: As for `write`, for each tool whose schema refuses made-up arguments.
        """
        try:
            from bulkheads.expert.adapters.mcp import McpTools
            from bulkheads.expert.adapters.mcp_session import Server
        except ModuleNotFoundError as error:
            raise BulkheadsError(
                f"{self.name} uses MCP, so it must depend on bulkheads-core[mcp]. {error}."
            ) from None
        tools = McpTools(
            Server(connection),
            allow,
            reads,
            read_scope,
            write_scope,
            user_argument,
            examples or {},
            effects or {},
            probe or {},
        )
        for name, each in (probe or {}).items():
            self._blueprint.probes[name] = read_probe(name, each)
        self._blueprint.unloaded.append(tools.load)

    def importer(self, function: Importer) -> Importer:
        """Declare what `bulkheads import` runs, in one transaction. It returns a summary."""
        self._blueprint.importer = function
        return function

    def background(self, function: L) -> L:
        """Declare `async def work(database)`, started with the service and cancelled at its end.

        A second argument named `state` is given what the lifespan yielded.
        """
        self._blueprint.background.append(as_background(function))
        return function

    def lifespan(self, function: L) -> L:
        """Declare an async generator that opens what operations share, such as an HTTP client.

        It runs once in each process, and what it yields is `call.state`. It may take the expert's
        `Database` as its argument.
        """
        if self._blueprint.lifespan:
            raise BulkheadsError(f"{self.name} has two lifespans. Open everything in one.")
        self._blueprint.lifespan = as_lifespan(function)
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
        return make_auth(self._service.verifier, ThreadOwners(self._service.database))

    @cached_property
    def _service(self) -> Service:
        check_defined_once(self.name, self._defined_in)
        return Service(self._blueprint, Settings.read())


def _read_policy(name: str, policy: str | Path) -> str:
    if isinstance(policy, str):
        if re.fullmatch(r"\S+\.(md|txt)", policy):
            raise BulkheadsError(f"The policy of {name} is a file's name. Give it as a Path.")
        return inspect.cleandoc(policy)
    if not (text := read_text(policy).strip()):
        raise BulkheadsError(f"The policy of {name} is empty: {policy}.")
    return text
