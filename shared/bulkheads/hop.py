"""One LangSmith trace across the hop from a caller to an expert.

The caller says only where in its trace it is. That never turns tracing on at the expert, and
LangSmith's own headers are not used, since they also carry the caller's metadata.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import langsmith
from langsmith.run_trees import RunTree
from langsmith.utils import tracing_is_enabled

from bulkheads.contract import Result, Task
from bulkheads.contract.envelope import Envelope, LangSmithParent
from bulkheads.settings import Settings


def current_parent() -> LangSmithParent | None:
    """Where the caller is in its trace, if it is traced."""
    run = langsmith.get_current_run_tree() if tracing_is_enabled() else None
    return LangSmithParent(order=run.dotted_order, project=run.session_name) if run else None


def callers_run(envelope: Envelope, settings: Settings) -> RunTree | None:
    """The run that the expert's own runs go under, if both sides are traced."""
    if (parent := envelope.langsmith_parent) and settings.join_traces and tracing_is_enabled():
        with suppress(ValueError):  # a task does not fail for the sake of its trace
            return RunTree.from_dotted_order(parent.order, project_name=parent.project)
    return None


@asynccontextmanager
async def task_run(
    task: Task, envelope: Envelope, settings: Settings
) -> AsyncIterator[Callable[[Result], None]]:
    """Trace a task at its expert, whichever way it came. It yields what takes the result."""
    if not tracing_is_enabled():
        yield lambda _: None
        return
    async with langsmith.trace(
        ".".join(filter(None, [task.expert, task.operation])),
        inputs=task.model_dump(mode="json", exclude_defaults=True, exclude={"attachments"}),
        parent=langsmith.get_current_run_tree() or callers_run(envelope, settings),
        metadata={"bulkheads_trace": envelope.trace_id, "revision": settings.revision},
    ) as run:
        yield lambda result: run.end(outputs=result.model_dump(mode="json", exclude_defaults=True))
