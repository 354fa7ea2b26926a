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
from langchain_core.messages import AIMessage, HumanMessage

from bulkheads import logs, telemetry
from bulkheads.contract import Card
from bulkheads.contract.caps import OnText
from bulkheads.errors import Refused
from bulkheads.manifest import is_trusted
from bulkheads.models.errors import (
    Blocked,
    OutOfBudget,
    is_declined,
    is_too_long,
    kind,
    name_of,
)
from bulkheads.models.meter import Meter
from bulkheads.models.recording import recording
from bulkheads.models.today import today
from bulkheads.orchestrator.conversation.causes import Cause
from bulkheads.orchestrator.conversation.events import ABANDONED, Entry, Listed, Planned, Span
from bulkheads.orchestrator.conversation.views import planner as transcript
from bulkheads.orchestrator.planning import languages, prompts, shortlist
from bulkheads.orchestrator.planning.asking import Offer, asking, format_for
from bulkheads.orchestrator.planning.briefing import Briefing
from bulkheads.orchestrator.planning.reading import Reader
from bulkheads.orchestrator.planning.schema import BadPlan, Plan
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.settings import PlanFormat
from bulkheads.settings import ORCHESTRATOR

if TYPE_CHECKING:
    from bulkheads.models.model import Model

logger = logging.getLogger(__name__)

Instructions = str | Callable[[str, dict[str, Any]], str | Awaitable[str]]


class ModelPlanner:
    name: Literal["model", "offline"] = "model"
    reads_results = True

    def __init__(
        self, model: "Model", instructions: Instructions, format: PlanFormat | None
    ) -> None:
        self._model, self._instructions = model, instructions
        self._format = format or format_for(model.traits)

    async def plan(self, run: Run, on_text: OnText | None) -> Planned:
        view, settings, experts = run.view, run.settings, run.parts.experts
        cards, unreachable = await experts.cards(run.caller.role)
        reader = Reader(cards, unreachable, run.turn, settings, run.parts.facts.schema)
        earlier = transcript.within_budget(transcript.earlier_turns(view, settings), settings)
        now, listed = transcript.of_turn(run.turn), _shortlist(run, cards)
        briefing = Briefing(cards, listed, settings.policy_chars)
        async with _metered(run, "plan") as meter:
            ask = partial(self._plan, run, meter, reader, briefing, on_text)
            try:
                plan = await ask(earlier + now)
            except ModelError as error:
                if not (is_too_long(error) or isinstance(error, Blocked)):
                    raise
                plan = await ask(now)  # the fault may lie in an earlier turn
        quoted = {name for entry in (*earlier, *now) for name in entry.quotes}
        return Planned(
            **dict(plan),
            planner=self.name,
            shortlist=None if listed is None or tuple(listed) == view.shortlist else tuple(listed),
            reads_results=True,
            has_read_untrusted=any(not is_trusted(name, experts.manifests) for name in quoted),
            is_provisional=bool(unreachable) and not plan.tasks,
        )

    async def _plan(
        self,
        run: Run,
        meter: Meter,
        reader: Reader,
        briefing: Briefing,
        on_text: OnText | None,
        entries: list[Entry],
    ) -> Plan:
        facts, cards, by_tool = await run.facts(), reader.cards, self._format == "tool"
        rules = prompts.planning_rules(cards, reader.facts, by_tool=by_tool)
        instructions = await self._instructions_for(run.user, facts)
        parts = [  # each with whether every conversation has it
            (rules, True),
            (instructions, isinstance(self._instructions, str)),
            (briefing.policies(), True),
            (briefing.experts(), briefing.shortlist is None),
        ]
        shared = _joined(*(text for text, is_shared in parts if is_shared))
        system = _joined(shared, *(text for text, is_shared in parts if not is_shared))
        date = await today(facts, run.settings)
        background = prompts.background(run.user, facts, date, reader.unreachable)
        prompt = [background, *prompts.conversation(briefing.added_to(entries), by_tool=by_tool)]
        offer = Offer(
            cards,
            reader.unreachable,
            can_cancel=bool(reader.turn.all(Listed)),
            can_describe=briefing.is_partial,
        )
        options: dict[str, Any] = {"shared": shared} | asking(self._format, offer, self._model.chat)
        on_text = on_text if by_tool else None

        def read(reply: AIMessage) -> Plan:
            return briefing.policy_first(reader.read(reply, by_tool=by_tool), entries)

        reply = await self._model.ask_once(meter, system, prompt, on_text=on_text, **options)
        try:
            return await asyncio.to_thread(read, reply)  # a time zone's check reads a file
        except BadPlan as fault:
            if not meter.usage.model_calls:  # middleware has answered in the model's place
                return Plan(reply=reply.text)
            prompt += prompts.repair(reply, str(fault))
        reply = await self._model.ask_once(meter, system, prompt, **options)
        return await asyncio.to_thread(read, reply)

    async def translates(self, run: Run) -> bool:
        return _language(run, await run.facts())[1]

    async def translate(self, run: Run, notes: str, effects: str, on_text: OnText | None) -> str:
        facts = await run.facts()
        language, is_foreign = _language(run, facts)
        if is_foreign:
            with suppress(ModelError, Refused):  # the experts' own words will do
                async with _metered(run, "answer") as meter:
                    instructions = await self._instructions_for(run.user, facts)
                    system = _joined(prompts.answering_rules(language), instructions)
                    whole = _joined(notes, effects)
                    given = HumanMessage(f"Request: {run.turn.asked.text}\nNotes:\n{whole}")
                    text = await self._model.ask(meter, system, [given], on_text=on_text)
                    # Words that middleware put in the model's place would hide what was done.
                    return text if text and meter.usage.model_calls else notes
        return notes

    async def _instructions_for(self, user: str, facts: dict[str, Any]) -> str:
        if isinstance(self._instructions, str):
            return self._instructions
        made = self._instructions(user, dict(facts))
        return await made if inspect.isawaitable(made) else made


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def _language(run: Run, facts: dict[str, Any]) -> tuple[str, bool]:
    """The user's language, and whether the experts' is another."""
    language = facts.get("language") or run.view.language or run.settings.language
    return language, not languages.are_same(language, run.settings.language)


def _shortlist(run: Run, cards: list[Card]) -> list[tuple[str, str]] | None:
    """None where every operation has room."""
    typed = [card for card in cards if not card.instructions_only]
    if sum(len(card.operations) for card in typed) <= (most := run.settings.max_signatures):
        return None
    return shortlist.choose(run.turn.asked.text, typed, most, list(run.view.shortlist))


@asynccontextmanager
async def _metered(run: Run, purpose: Literal["plan", "answer"]) -> AsyncIterator[Meter]:
    """Keep the block within the request's budget and deadline, and add its span to the turn."""
    meter = Meter(run.settings, run.settings.max_model_calls - run.turn.model_calls)
    trace_id = run.turn.asked.trace_id
    started, status, error = time.time(), "failed", None
    cause: Cause | None = None
    try:
        async with asyncio.timeout(run.seconds_left()):
            with (
                telemetry.within_turn(trace_id),
                logs.of_turn(trace_id),
                recording(ORCHESTRATOR, run.settings, trace_id),
            ):
                yield meter
        status = "ok"
    except asyncio.CancelledError:
        status, cause = ABANDONED, "abandoned"
        raise
    except TimeoutError:
        error, cause = ModelTimeoutError.__name__, "request_timed_out"
        raise ModelTimeoutError from None
    except (ModelError, BadPlan, Refused) as fault:
        error, cause = name_of(fault), _cause(fault)
        logger.warning("The model's call ended in %s: trace=%s", error, trace_id)
        raise
    except Exception as fault:  # the run must still end in a reply
        error, cause = name_of(fault), "orchestrator_failed"
        logger.exception("The instructions or middleware broke: trace=%s", trace_id)
        raise Blocked("the assistant ran into a problem") from None
    finally:
        span = Span(
            kind=purpose,
            expert=ORCHESTRATOR,
            revision=run.settings.revision,
            status=status,
            started_at=started,
            ms=round((time.time() - started) * 1000, 1),
            retries=max(meter.usage.model_calls - 1, 0),
            usage=meter.usage,
            error=error,
            cause=cause,
        )
        run.add_span(span)


def _cause(fault: ModelError | BadPlan | Refused) -> Cause:
    if isinstance(fault, Refused | Blocked):
        return "refused_by_middleware"
    if isinstance(fault, BadPlan):
        return "no_valid_plan"
    if isinstance(fault, OutOfBudget):
        return "too_many_model_calls"
    if is_declined(fault):
        return "model_declined"
    return "model_timed_out" if kind(fault) is ModelTimeoutError else "model_failed"
