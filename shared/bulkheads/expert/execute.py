"""The one way in: every task, by route or by run, becomes one result here."""

import copy
import logging
from typing import Any

from langchain_core.exceptions import ModelError
from langgraph.errors import GraphBubbleUp
from pydantic import ValidationError

from bulkheads import hop, logs, telemetry
from bulkheads.contract import Result, Status, Task
from bulkheads.contract.caps import OnText, cap, capped
from bulkheads.contract.envelope import Envelope, unpack
from bulkheads.contract.task import MARKER_PROBE, marked, unwanted
from bulkheads.errors import Refused, explain
from bulkheads.expert import history
from bulkheads.expert.agent import work_with_model
from bulkheads.expert.attempt import Attempt
from bulkheads.expert.service import Service, Unreachable
from bulkheads.expert.typed import run_operation
from bulkheads.identity.tokens import Caller
from bulkheads.models.errors import OutOfBudget, is_declined, name_of, reason
from bulkheads.models.meter import Meter
from bulkheads.models.recording import recording

logger = logging.getLogger(__name__)

_MODEL_CALLS = 12
"""The budget of a task whose caller set none."""


async def execute(
    service: Service, payload: Any, caller: Caller, on_text: OnText | None = None
) -> Result:
    """Run a task for a checked caller. Whatever goes wrong comes back as a status."""
    try:
        task, envelope = unpack(payload)
    except ValidationError as error:
        return service.result("refused", f"That is not a task. {explain(error)}.")
    attempt = make_attempt(service, task, envelope, caller)
    if envelope.stream and on_text:
        attempt.on_text = capped(on_text, service.manifest.limits.answer_chars)
    async with service.lifetime.for_run():
        return await carry_out(attempt)


def make_attempt(service: Service, task: Task, envelope: Envelope, caller: Caller) -> Attempt:
    task.facts = {name: task.facts[name] for name in service.manifest.facts if name in task.facts}
    budget = _MODEL_CALLS if envelope.max_model_calls is None else envelope.max_model_calls
    return Attempt(service, task, envelope, caller, Meter(service.settings, budget))


async def carry_out(attempt: Attempt) -> Result:
    service, task, envelope = attempt.service, attempt.task, attempt.envelope
    revision, limits = service.settings.revision, service.manifest.limits
    trace = envelope.trace_id
    with (
        service.tracing(),
        logs.of_turn(trace),
        recording(service.name, service.settings, trace),
        telemetry.task_span(task, "server", trace, envelope.traceparent) as span,
    ):
        async with hop.task_run(task, envelope, service.settings) as note_result, attempt.closing:
            note_result(result := await _outcome(attempt))
        telemetry.note_status(span, result.status)
    logger.info("task ended: trace=%s status=%s", trace, result.status)

    result.task_id, result.expert, result.revision = task.id, service.name, revision
    result.answered_by, result.usage = "expert", attempt.meter.usage
    if result.status == "unknown" and attempt.caller.approval is None:  # it has no key to settle
        result.code = "cannot_tell"
    result.suggested_facts = attempt.suggested_facts
    result.steps = attempt.steps if service.manifest.return_steps else []
    return cap(result, limits.answer_chars, limits.data_bytes)


async def _outcome(attempt: Attempt) -> Result:
    task, name = attempt.task, attempt.service.name
    # An approved write may have committed just before it broke. Its caller settles it by its key.
    attempt.in_doubt = attempt.caller.approval is not None
    status: Status
    fault = None
    try:
        return await _with_memory(attempt)
    except GraphBubbleUp:
        raise
    except TimeoutError:
        status, answer, fault = "timeout", f"{name} ran out of time.", "TimeoutError"
    except Unreachable as error:
        status, answer, fault = "unavailable", f"{name} cannot reach {error}.", name_of(error)
    except Refused as refusal:  # by the author's middleware
        status, answer = "refused", str(refusal)
    except OutOfBudget as error:
        status, answer = "skipped", f"{name} stopped because {reason(error)}."
    except ModelError as error:
        status = "refused" if is_declined(error) else "failed"
        answer, fault = f"{name} could not finish because {reason(error)}.", name_of(error)
    except Exception as error:
        attempt.service.log_fault(f"task broke: trace={attempt.envelope.trace_id}", error)
        status, answer, fault = "failed", f"{name} ran into a problem.", name_of(error)
    if attempt.in_doubt:
        status, answer = "unknown", f"{answer} It may have done part of the work."
    return Result.of(task, status, answer, error=fault)


async def _with_memory(attempt: Attempt) -> Result:
    store, user = attempt.service.database.memory, attempt.caller.user
    attempt.memory = await store.load(user)
    before = copy.deepcopy(attempt.memory)
    attempt.history = await history.recall(attempt)
    result = await _work(attempt)
    may_fail = not attempt.in_doubt  # a write has been made, whatever becomes of the note of it
    try:
        if result.status == "ok" and attempt.memory != before and not attempt.caller.shadow:
            await store.merge(user, before, attempt.memory, since=attempt.caller.received_at)
        may_fail = False
        await history.record(attempt, result)
    except Exception as error:
        if may_fail:
            raise
        attempt.service.log_fault(f"memory not saved: trace={attempt.envelope.trace_id}", error)
    return result


async def _work(attempt: Attempt) -> Result:
    task, service = attempt.task, attempt.service
    if task.expert != service.name:
        return Result.of(task, "refused", f"This is {service.name}, not {task.expert}.")
    if task.operation == MARKER_PROBE:
        return marked(task)
    if why := unwanted(task, service.manifest.attachments):
        return Result.of(task, "refused", why)
    if task.operation not in service.blueprint.handlers:
        await service.load_tools()
    if service.blueprint.wrapped:
        return await service.blueprint.wrapped(attempt)
    if task.operation:
        return await run_operation(attempt, task.operation, task.arguments)
    if not attempt.card.operations:
        return Result.of(task, "denied", f"You may not use {service.name}.")
    async with attempt.deadline():
        if service.model and service.has_agent:
            return await work_with_model(attempt, service.model)
        from bulkheads.offline.agent import work_offline  # a service with an agent never loads it

        return await work_offline(attempt)
