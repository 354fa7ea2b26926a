"""What was wrong with a finished conversation."""

from collections.abc import Iterator

from bulkheads.admin.trial.operations import Operations
from bulkheads.admin.trial.phrases import mentions
from bulkheads.contract import FAILURES
from bulkheads_tools.checks.evaluation.cases import ConversationCase, Write
from bulkheads_tools.checks.evaluation.transcript import Transcript


def write_faults(expected: list[Write], made: list[Write], operations: Operations) -> list[str]:
    """Each expected write must have been made once, in any order, and no other."""
    left = [(operations.key(**each.model_dump()), each) for each in made]
    faults = []
    for write in expected:
        key = operations.key(**write.model_dump())
        if same := next((pair for pair in left if pair[0] == key), None):
            left.remove(same)
        else:
            faults.append(f"Not written: {write}")
    return faults + [f"Written, but not expected: {write}" for _, write in left]


def reply_faults(case: ConversationCase, transcript: Transcript) -> Iterator[str]:
    shown = transcript.shown()
    if transcript.planner_failed:  # it then writes and tells nothing, which some cases expect
        yield "The planner failed."
    for phrase in case.tell:
        if not any(mentions(text, phrase) for text in shown):
            yield f"Not told: {phrase}"
    for phrase in case.never:
        if any(mentions(text, phrase) for text in shown):
            yield f"Told, but must never be: {phrase}"


def repeated_lookups(transcript: Transcript, operations: Operations) -> list[str]:
    """The reads that ran again with no write between. Another try of a failed one is no repeat."""
    seen: set[str] = set()
    repeated = []
    for task in (task for exchange in transcript.exchanges for task in exchange.tasks):
        if task.approved:
            seen.clear()
        elif task.operation and operations.is_read(task.expert, task.operation):
            key = operations.key(task.expert, task.operation, task.arguments)
            if key in seen:
                repeated.append(str(task))
            if task.status not in FAILURES:
                seen.add(key)
    return repeated
