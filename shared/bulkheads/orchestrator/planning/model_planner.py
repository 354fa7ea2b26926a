"""The planner that asks a model. Each of its calls is metered and traced."""

import asyncio
import inspect
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from langchain_core.exceptions import ModelError, ModelTimeoutError
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage

from bulkheads import telemetry
from bulkheads.contract import Card
from bulkheads.errors import Refused
from bulkheads.models.errors import Blocked, is_too_long
from bulkheads.models.meter import Meter
from bulkheads.orchestrator.planning import prompts
from bulkheads.orchestrator.planning.schema import BadPlan, Plan, read_plan, response_format
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.turn import Span, Turn
from bulkheads.settings import ORCHESTRATOR

if TYPE_CHECKING:
    from bulkheads.models.model import Model

logger = logging.getLogger(__name__)

Instructions = str | Callable[[str, dict[str, Any]], str | Awaitable[str]]


class ModelPlanner:
    name: Literal["model", "offline"] = "model"

    def __init__(self, model: "Model", instructions: Instructions) -> None:
        self._model, self._instructions = model, instructions

    async def plan(
        self, run: Run, turn: Turn, messages: list[AnyMessage], cards: list[Card]
    ) -> Plan:
        settings, schema = run.settings, run.parts.facts.schema
        facts = await run.parts.facts.load(run.user)
        request = prompts.latest_request(messages)
        async with _metered(run, turn, "plan") as meter:
            system = prompts.planning_rules(
                await self._instructions_for(run.user, facts),
                prompts.describe_experts(request, cards, settings.max_signatures),
                schema,
            )
            wanted = response_format(settings, schema)
            ask = partial(self._model.ask, meter, system, response_format=wanted)
            history = prompts.history(messages[:-1], settings)
            try:
                text = await ask(prompt := prompts.conversation(facts, history, request, turn))
            except ModelError as error:  # the fault may lie in an earlier turn
                if not (is_too_long(error) or isinstance(error, Blocked)):
                    raise
                text = await ask(prompt := prompts.conversation(facts, [], request, turn))

            try:
                return read_plan(text, cards, turn, settings, schema)
            except BadPlan as fault:
                if not meter.usage.model_calls:  # middleware has answered in the model's place
                    return Plan(reply=text)
                repair = HumanMessage(
                    f"That plan is not valid. {fault} Reply with a corrected one."
                )
            text = await ask([*prompt, AIMessage(text), repair])
            return read_plan(text, cards, turn, settings, schema)

    async def reword(self, run: Run, turn: Turn, request: str, notes: str) -> str:
        facts = await run.parts.facts.load(run.user)
        language = facts.get("language", run.settings.language)
        is_foreign = language.casefold() != run.settings.language.casefold()
        if is_foreign or (turn.then == "combine" and not turn.stopped):
            with suppress(ModelError, Refused):  # the experts' own words will do
                async with _metered(run, turn, "answer") as meter:
                    instructions = await self._instructions_for(run.user, facts)
                    system = prompts.answering_rules(instructions, language)
                    given = HumanMessage(f"Request: {request}\nNotes:\n{notes}")
                    text = await self._model.ask(meter, system, [given])
                    # Words that middleware put in the model's place would hide what was done.
                    return text if text and meter.usage.model_calls else notes
        return notes

    async def _instructions_for(self, user: str, facts: dict[str, Any]) -> str:
        if isinstance(self._instructions, str):
            return self._instructions
        made = self._instructions(user, dict(facts))
        return await made if inspect.isawaitable(made) else made


@asynccontextmanager
async def _metered(run: Run, turn: Turn, kind: Literal["plan", "answer"]) -> AsyncIterator[Meter]:
    """Keep the block within the request's budget and deadline, and add its span to the turn."""
    meter = Meter(run.settings, run.settings.max_model_calls - turn.model_calls)
    started, status = time.time(), "failed"
    try:
        async with asyncio.timeout(run.seconds_left()):
            with telemetry.within_turn(turn.trace_id):
                yield meter
        status = "ok"
    except TimeoutError:
        raise ModelTimeoutError from None
    except (ModelError, BadPlan, Refused):
        raise
    except Exception:  # the run must still end in a reply
        logger.exception("The instructions or middleware broke: trace=%s", turn.trace_id)
        raise Blocked("the assistant ran into a problem") from None
    finally:
        span = Span(
            kind=kind,
            expert=ORCHESTRATOR,
            revision=run.settings.revision,
            status=status,
            started_at=started,
            ms=round((time.time() - started) * 1000, 1),
            retries=max(meter.usage.model_calls - 1, 0),
            usage=meter.usage,
        )
        turn.spans.append(span)
        run.parts.on_span(span)
