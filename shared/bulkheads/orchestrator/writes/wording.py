"""What a user reads of a write or a job. These are pure functions of its row."""

import re

from bulkheads.contract import Result, Task
from bulkheads.contract.caps import cut
from bulkheads.contract.effects import headline, labelled
from bulkheads.contract.interrupts import ALREADY_DONE
from bulkheads.contract.returned import files_in
from bulkheads.orchestrator.writes.states import State
from bulkheads.orchestrator.writes.table import Work

NO_NEWS = "There is no news."
IN_DOUBT = "It is not known yet whether the change was made."
CHANGED = "Your earlier request has changed, so nothing was done. Please confirm it as it is now."
GONE = "That proposal is not on record, so nothing was done now. An earlier approval of it stands."


def undone(effect: str) -> str:
    """An effect to follow "Not done". A second sentence, such as "$5 is paid", is taken back."""
    effect, heading, done = effect.partition(ALREADY_DONE)
    has_more = re.search(r"[.!?]\s+\S|[。\n].", effect)
    effect = followed(sentence(effect), "None of that will happen.") if has_more else effect
    return effect + heading + done


def what(row: Work) -> str:
    return sentence(row.proposal["effect"])


def _not_done(row: Work) -> str:
    return sentence(undone(row.proposal["effect"]))


def sentence(text: str) -> str:
    """It ends in a full stop, as any sentence after it expects."""
    text = text.rstrip()
    return text if text.endswith((".", "!", "?", "。")) else f"{text}."


def followed(text: str, more: str | None) -> str:
    """After several lines, `more` stands apart, or it would read as part of the last."""
    return ("\n\n" if "\n" in text else " ").join(filter(None, [text, more]))


def progress(row: Work) -> str:
    """One line on how it stands. For a job, what it last said of itself."""
    if row.state == State.RUNNING:
        return str((row.result or {}).get("answer", ""))
    lines: dict[str, str] = {
        State.WAITING: f"It waits for approval by {row.whom}.",
        State.PROPOSED: "It has changed. Confirm it again in its conversation.",
        State.APPROVED: f"It is approved, and on its way to {row.expert}.",
        State.CANCELLING: "It is being stopped.",
        State.UNKNOWN: IN_DOUBT,
    }
    return lines.get(row.state, "")


def under_way(row: Work) -> str:
    """For the turn that it outlives."""
    if row.state == State.WAITING:
        return f"That now waits for approval by {row.whom}: {what(row)}"
    if row.state == State.PROPOSED:
        return f"That has changed, and waits for you to confirm it again: {what(row)}"
    if row.state == State.APPROVED and not row.whom:
        return f"I cannot do that right now, so I keep it and will do it when I can: {what(row)}"
    return f"That is under way: {what(row)}"


def will_tell(row: Work, thread: str) -> str:
    where = "here" if row.thread_id == thread else "in the conversation where you first asked"
    return f"I will tell you {where} how it ends."


def news(row: Work) -> str:
    effect = row.proposal["effect"]
    if row.state == State.UNKNOWN:
        return f"I still cannot tell whether this earlier change was made: {effect}"
    if row.state != State.CLOSED:
        return f"Your request now needs approval by {row.whom}: {what(row)}"
    result = Result.model_validate(row.result)
    if result.status == "rejected":
        is_cancelled = row.job and not row.withdrawn_by
        return f"Stopped, as you asked: {what(row)}" if is_cancelled else result.answer
    answer = result.answer.removeprefix(f"Done: {effect}").lstrip()  # the news itself says that
    names = ", ".join(each.name for each in files_in(result.data))
    where = names and f"You can save {cut(names, 500)} from your list of pending work."
    if not row.is_meant_to_wait:
        how = "was" if result.status == "ok" else "was not"
        why = answer if result.status in ("ok", "refused") else ""
        return "\n\n".join(filter(None, [f"This earlier change {how} made: {effect}", why, where]))
    decision = row.decision or {}
    approved = decision.get("by") and f"{decision['by']} approved it{_said(decision['message'])}"
    if result.status == "ok":
        heading = "Your earlier request is done" if row.is_write else "This has finished"
    else:
        heading = "This was not done" if row.is_write else "This did not finish"
    is_undone = row.is_write and result.status != "ok"
    effect = _not_done(row) if is_undone else _without_repeats(what(row), answer)
    first = followed(f"{heading}: {effect}", approved)
    return "\n\n".join(filter(None, [first, answer, where]))


def of_task(task: Task) -> str:
    """What a task with no effect to show is called: "Export ledger (Form: xlsx)"."""
    asked = task.reply_to
    if operation := task.operation or (asked and asked.operation):
        return headline(labelled(operation, task.arguments))
    return cut(" ".join(((asked and asked.request) or task.in_words()).split()), 120) or "a job"


def of_removed_expert(row: Work, status: str) -> str:
    """It quotes nothing, since no manifest says any more whether that expert was sealed."""
    return f"An earlier request of yours to {row.expert} has the status “{status}”."


def rejected(row: Work, by: str, message: str | None) -> str:
    return followed(f"Not done: {_not_done(row)}", f"{by} rejected it{_said(message)}")


def declined(effect: str) -> str:
    return f"Not done, as you declined it: {undone(effect)}"


def too_old(effect: str) -> str:
    return f"Not done, as the approval had expired: {undone(effect)}"


def dropped(effect: str, *, is_replaced: bool) -> str:
    """For a proposal that still waited when the user asked for something else."""
    if not is_replaced:
        return f"Your new message declined this, so it was not done: {undone(effect)}"
    now = "If you approve, only what is below will happen."
    old = sentence(headline(effect) if "\n- " in effect else effect)
    return followed(f"A new proposal replaces this one, so it was not done: {old}", now)


def withdrawn(row: Work, operator: str | None) -> str:
    return f"Not done, as {'an operator' if operator else 'you'} withdrew it: {_not_done(row)}"


def expired(row: Work) -> str:
    if row.state != State.WAITING:
        return f"Not done, as it had changed and you did not confirm it in time: {_not_done(row)}"
    return f"Not done, as {row.whom} did not decide it in time: {_not_done(row)}"


def too_many(most: int, effect: str) -> str:
    why = f"Not done, as {most} of your requests wait for approval already, which is the limit"
    advice = "Withdraw one, or ask again once one is decided."
    return followed(f"{why}: {sentence(undone(effect))}", advice)


def outdated(row: Work) -> str:
    why = "Not done, as it has changed since you confirmed it"
    return followed(f"{why}: {_not_done(row)}", "Please ask again.")


def unheard(row: Work) -> str:
    return f"{row.expert} has not said how it ended, and its time has run out."


def too_late(row: Work) -> str:
    reasons: dict[str, str] = {State.CLOSED: "has ended", State.UNKNOWN: "has been sent"}
    why = reasons.get(row.state, "is approved")
    return f"That {why}, so it is too late to stop it: {what(row)}"


def _without_repeats(effect: str, answer: str) -> str:
    """The effect's first paragraph names the request. A later one goes if the answer says it."""
    first, *later = effect.split("\n\n")
    return "\n\n".join([first, *(each for each in later if each not in answer)])


def _said(message: str | None) -> str:
    return f", and wrote: “{message}”" if message else "."
