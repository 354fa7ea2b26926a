"""What the user is told at the end of a turn."""

from bulkheads.orchestrator.turn import Active, Step, Turn


def compose(turn: Turn) -> str:
    """Say what succeeded and, in plain words, what did not."""
    told = [step.result.answer for step in turn.steps if step.result and _is_told(turn, step)]
    parts = [*turn.notes, *told, turn.reply, turn.stopped]
    return "\n\n".join(dict.fromkeys(filter(None, parts))) or "I have no answer to that."


def _is_told(turn: Turn, step: Step) -> bool:
    assert step.result
    # A reply written after seeing the results stands in for reads, never for writes or failures.
    replaced = turn.reply and step.round < turn.rounds and not step.writes
    return step.result.status != "handoff" and not (replaced and step.result.status == "ok")


def unknown_for_good(turn: Turn) -> list[str]:
    """The writes whose outcome even their expert cannot tell. Only its results bear a revision."""
    outcomes = [each for step in turn.steps for each in step.writes.items()]
    return [
        id for id, result in outcomes if result and result.status == "unknown" and result.revision
    ]


def who_asked(turn: Turn) -> Active | None:
    """The expert that gets the user's next message: the one whose question comes last."""
    for step in reversed(turn.steps):
        if step.result and step.result.status == "needs_input" and step.result.question:
            return Active(expert=step.task.expert, question=step.result.question)
    return None
