"""What the orchestrator adds to a task before it is sent, in a turn or after it."""

from bulkheads.contract import Task, fingerprint
from bulkheads.manifest import Manifest
from bulkheads.orchestrator.facts import Facts


async def briefed(task: Task, manifest: Manifest, facts: Facts, user: str, thread: str) -> Task:
    known = await facts.load(user) if manifest.facts else {}
    own = {
        "facts": {name: known[name] for name in manifest.facts if name in known},
        # The thread is hashed in, since its user could write another's `conversation` into it.
        "conversation": fingerprint(thread, task.conversation) if manifest.history else None,
    }
    return task.model_copy(update=own)
