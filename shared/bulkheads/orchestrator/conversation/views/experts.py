"""What an expert may read of a conversation, and who may read what an expert has said."""

from collections.abc import Mapping
from typing import Any

from bulkheads.manifest import Manifest, is_trusted
from bulkheads.orchestrator.conversation.events import Audience
from bulkheads.orchestrator.conversation.fold import Step, Turn


def audience_of(expert: str | None, manifests: Mapping[str, Manifest]) -> Audience:
    """The audience of an event that holds an expert's words, or words that are meant for it."""
    manifest = manifests.get(expert or "")
    return (str(expert), *manifest.shares_with) if manifest and manifest.sealed else None


def audience_of_brought(manifests: Mapping[str, Manifest]) -> Audience:
    """Any message that a caller brings may once have been sealed, so only its user reads it."""
    return () if any(manifest.sealed for manifest in manifests.values()) else None


def may_read(expert: str, audience: Audience) -> bool:
    return audience is None or expert in audience


def inputs(turn: Turn, step: Step) -> dict[str, Any]:
    """The results that a task's `after` names. Of one that it may not read, it gets the status."""
    given = {}
    for source in turn.steps:
        if source.key in step.needs and source.ended and source.result:
            is_whole = may_read(step.task.expert, source.ended.audience)
            words = {"answer", "data"} if is_whole else set()
            given[str(source.task.id)] = source.result.model_dump(include={"status", *words})
    return given


def may_be_steered(turn: Turn, step: Step, manifests: Mapping[str, Manifest]) -> bool:
    """Whether a model chose this task, or works it out, with untrusted words in view."""
    sources = [*step.route, *(each.task.expert for each in turn.steps if each.key in step.needs)]
    has_read = step.task.instruction and not all(is_trusted(name, manifests) for name in sources)
    return step.is_steered or bool(has_read)
