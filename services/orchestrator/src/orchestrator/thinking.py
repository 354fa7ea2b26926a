"""The orchestrator's own model calls, metered and traced."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from bulkheads import telemetry
from bulkheads.models.meter import Meter, ModelError
from bulkheads.settings import ORCHESTRATOR
from orchestrator import metrics
from orchestrator.run import Run
from orchestrator.service import settings
from orchestrator.turn import Span, Turn

Ask = Callable[[list[BaseMessage]], Awaitable[str]]


@asynccontextmanager
async def thinking(
    model: BaseChatModel, run: Run, turn: Turn, kind: Literal["plan", "answer"], **options: Any
) -> AsyncIterator[Ask]:
    """Gives a function that asks the model, or raises `ModelError`. Adds one span to the turn."""
    meter = Meter(settings, settings.max_model_calls - turn.model_calls)
    started, status = time.time(), "failed"

    async def ask(prompt: list[BaseMessage]) -> str:
        return (await meter.call(lambda: model.ainvoke(prompt, **options), prompt)).text

    try:
        async with asyncio.timeout(run.seconds_left()):
            with telemetry.within_turn(turn.trace_id):
                yield ask
        status = "ok"
    except TimeoutError:
        raise ModelError("the model did not answer in time") from None
    finally:
        span = Span(
            kind=kind,
            expert=ORCHESTRATOR,
            revision=settings.revision,
            status=status,
            started_at=started,
            ms=round((time.time() - started) * 1000, 1),
            retries=max(meter.usage.model_calls - 1, 0),
            usage=meter.usage,
        )
        turn.spans.append(span)
        metrics.observe(span)
