"""`Orchestrator`: the assistant that users talk to."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from fastapi import FastAPI
from langchain_core.language_models import BaseChatModel
from langgraph.pregel import Pregel
from langgraph_sdk import Auth
from pydantic import BaseModel

from bulkheads.defining import check_defined_once, file_run_by_server
from bulkheads.errors import BulkheadsError
from bulkheads.models.chat import ModelChoice
from bulkheads.orchestrator.facts import FactSchema
from bulkheads.orchestrator.planning.model_planner import Instructions
from bulkheads.orchestrator.service import Blueprint, Service
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.settings import ORCHESTRATOR

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware


class Orchestrator:
    """Plans each request, sends its tasks to the experts in the manifests, and answers.

    Args:
        instructions: The assistant's persona and house rules, for each of its model calls. Give
            text, or a function (plain or async) of the user's id and a dict of their facts.
        model: A LangChain chat model, or `"provider:name"`. By default, `BULKHEADS_MODEL`; with
            neither, the offline planner is used.
        middleware: LangChain's middleware, for each of its model calls.
        facts: A pydantic model of what to know about each user, beyond `language`, `preferences`
            and `tier`. Users set their own facts, so declare any that grants something with
            `Field(frozen=True)`: only an operator can set that.
    """

    def __init__(
        self,
        *,
        instructions: Instructions = "",
        model: BaseChatModel | str | None = None,
        middleware: Sequence["AgentMiddleware[Any, Any]"] = (),
        facts: type[BaseModel] | None = None,
    ) -> None:
        if not (isinstance(instructions, str) or callable(instructions)):
            raise BulkheadsError("`instructions` must be text, or a function of (user, facts).")
        self._blueprint = Blueprint(instructions, ModelChoice(model, middleware), FactSchema(facts))
        self._defined_in = file_run_by_server()

    def compile(self) -> Pregel[Any, Any, Any, Any]:
        """The graph for `langgraph.json`: `messages` or `tasks` in, a reply and `results` out."""
        return self._service.graph

    def app(self) -> FastAPI:
        """The routes for `http.app` in `langgraph.json`."""
        return self._service.app

    def auth(self) -> Auth:
        """The handler for `auth.path` in `langgraph.json`."""
        return self._service.auth

    @cached_property
    def _service(self) -> Service:
        check_defined_once(ORCHESTRATOR, self._defined_in)
        return Service(self._blueprint, OrchestratorSettings.read())
