"""Send each task to its expert once its inputs are there, and make the writes that ask nobody."""

import asyncio

from bulkheads.contract import FAILURES, Proposal, Result, Task
from bulkheads.contract.attachment import accepts, size
from bulkheads.contract.caps import compact, json_size, without_data
from bulkheads.orchestrator import guards
from bulkheads.orchestrator.api.admission.token_bucket import BYTE_COST
from bulkheads.orchestrator.api.state import State
from bulkheads.orchestrator.conversation import files
from bulkheads.orchestrator.conversation.causes import Cause
from bulkheads.orchestrator.conversation.events import Noted, Stopped, TaskEnded
from bulkheads.orchestrator.conversation.fold import Step, Turn
from bulkheads.orchestrator.conversation.next_step import ready
from bulkheads.orchestrator.conversation.views import user
from bulkheads.orchestrator.conversation.views.experts import may_be_steered
from bulkheads.orchestrator.handoffs import follow_handoff
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.writes import in_turn, states, views, wording
from bulkheads.orchestrator.writes.table import Work

_COPIES = 4
"""How many tasks that run side by side may each carry the most files that one may."""


async def run_tasks(state: State, run: Run) -> State:
    while steps := ready(run.turn):
        if blocked := [(step, why) for step in steps if (why := _blocker(run.turn, step))]:
            for step, why in blocked:
                _end(run, step, Result.of(step.task, "skipped", why))
            continue
        await _Wave(run, steps).run()
        if run.seconds_left() <= 0 and (ready(run.turn) or run.turn.goes_on):
            why = "I stopped because the request ran out of time."
            run.add(Stopped(reason=why, cause="request_timed_out"))
    return {}


def _blocker(turn: Turn, step: Step) -> str | None:
    not_run = f"I did not run {step.task.operation or 'the task'} at {step.task.expert}"
    if turn.is_stopped:
        return f"{not_run}, because the request was stopped."
    for other in map(turn.step, step.needs):
        if other.status == "pending":
            return (
                f"{not_run}, because it needs {other.task.id!r}, which is still pending. Ask for "
                "it again when that has ended."
            )
        if other.status != "ok":
            return f"{not_run}, because it needed {other.task.id!r} to succeed."
    return None


class _Wave:
    """The tasks that run side by side."""

    def __init__(self, run: Run, steps: list[Step]) -> None:
        self._run, self._steps = run, steps
        self._oversized = guards.too_much_input(run.turn, run.settings)
        self._room_for_data = guards.room_for_data(
            run.turn, run.parts.experts.manifests, run.settings
        )
        self._room_for_files = _COPIES * run.settings.max_attachment_bytes
        self._streamed: str | None = None
        self._held: dict[str, Result] = {}
        """Writes and large results are recorded in plan order, once all have come back."""

    async def run(self) -> None:
        run, tasks = self._run, [(step, await self._prepare(step)) for step in self._steps]
        sent = [(step, task) for step, task in tasks if task]
        # Tasks in words share what is left of the budget, less one call for the answer.
        in_words = [step.key for step, task in sent if task.instruction]
        left = max(0, run.settings.max_model_calls - run.turn.model_calls - 1)
        budgets = {key: (left + n) // len(in_words) for n, key in enumerate(reversed(in_words))}
        if in_words:  # an agent may act on them, so a retry must find this plan
            await run.log.save()
        # Only the first answer in words is streamed, so that no two interleave.
        heard = next((step for step, task in sent if task.instruction and not step.is_lookup), None)
        async with asyncio.TaskGroup() as group:
            for step, task in sent:
                group.create_task(self._send(step, task, budgets.get(step.key), step is heard))

        rows: dict[str, Work] = {}
        for step, task in sent:
            if step.key in self._held:
                rows |= {row.id: row for row in await self._take_held(step, task)}
        held = [step for step in run.turn.steps if step.key in self._held]
        await in_turn.in_plan_order(
            held, lambda step, write: in_turn.apply_unasked(run, step, write, rows[write.id])
        )
        for step in held:
            run.stream(step.key, was_streamed=step.key == self._streamed)
        results = (run.turn.step(step.key).result for step in self._steps)
        await run.pay(sum(len(compact([r.answer, r.data])) for r in results if r) * BYTE_COST)

    async def _prepare(self, step: Step) -> Task | None:
        """The task as it is sent, or None if it is refused here."""
        run, task = self._run, self._run.task_of(step)
        if task.attach:
            async with run.parts.database.read() as db:
                task.attachments = await files.named(db, run.user, run.thread, task.attach)
        most = min(self._room_for_files, run.settings.max_attachment_bytes)
        cause: Cause
        if missing := [n for n in task.attach if n not in {each.name for each in task.attachments}]:
            cause, why = "bad_request", f"There is no attachment {missing[0][:200]!r}."
        elif size(task.attachments) > most:
            cause = "attachment_too_large"
            why = f"Its attachments are over the limit of {most:,} bytes."
        elif step.key in self._oversized:
            cause, why = "inputs_too_large", self._oversized[step.key]
        else:
            self._room_for_files -= size(task.attachments)
            return task
        _end(run, step, Result.of(task, "refused", why), cause)
        return None

    async def _send(self, step: Step, task: Task, budget: int | None, is_heard: bool) -> None:
        run, before = self._run, self._run.draft.sent
        on_text = run.draft.listen(user.lead(run.turn)) if is_heard else None
        if on_text and await run.parts.planner.translates(run):
            on_text = None  # its translation is streamed instead
        result = await self._as_before(step, task) or await run.send(step, task, on_text, budget)
        if on_text and run.draft.sent != before:
            self._streamed = step.key
            if result.status == "ok":
                run.draft.retract_unless_in(result.answer)
        is_large = json_size(result.data) * len(self._steps) > self._room_for_data
        if result.status == "needs_approval" or (task.operation and result.write_id) or is_large:
            self._held[step.key] = result
        else:
            await self._take(step, task, result)
            run.stream(step.key, was_streamed=step.key == self._streamed)

    async def _as_before(self, step: Step, task: Task) -> Result | None:
        """An agent would word its writes anew, so a retry takes those that it proposed before."""
        if not (step.asked.is_retry and task.instruction):
            return None
        rows = await self._run.parts.writes.of_earlier_try(self._run.user, task)
        proposals = [Proposal.model_validate(row.proposal) for row in rows]
        return Result.of(task, "needs_approval", proposals=proposals) if rows else None

    async def _take_held(self, step: Step, task: Task) -> list[Work]:
        run, result = self._run, self._held[step.key]
        while equal := _equal_write(run.turn, step, task, result):
            if equal.round < step.round and equal.is_begun:  # a later plan has only repeated it
                repeat = Result.of(task, "skipped", f"It repeats {equal.task.id!r}.")
                run.add(TaskEnded(step=step.key, result=repeat, repeats=equal.key), task.expert)
                return []
            task.occurrence += 1  # both count, so it is sent again as that write's next occurrence
            result = await run.send(step, task)
        is_usable = 0 < len(result.proposals) <= run.settings.max_tasks
        proposals = result.proposals if result.status == "needs_approval" and is_usable else []
        ask = may_be_steered(run.turn, step, run.parts.experts.manifests)
        made = await in_turn.propose(run, step, task, proposals, ask=ask)
        await self._take(step, task, result, made)
        return [row for row, _ in made]

    async def _take(self, step: Step, task: Task, result: Result, made: in_turn.Shown = ()) -> None:
        run = self._run
        if result.status in FAILURES:
            result = await _unless_made_before(run, task, result)
        elif result.status == "pending":
            await run.log.save()  # a retry must find this plan, or it may start a second job
            result = await _follow(run, task, result)
        elif result.status == "needs_approval" and not made:
            result = Result.of(task, "failed", f"{task.expert} gave no usable reply.")
        else:
            result.ticket = None  # only ours mean something to our users
        if result.status == "handoff":
            result = follow_handoff(run, step, _leaving_files(run, task, result))
        if result.data is not None:
            if (needed := json_size(result.data)) > self._room_for_data:
                result, needed = without_data(result), 0
            self._room_for_data -= needed
        is_steered = may_be_steered(run.turn, step, run.parts.experts.manifests)
        ended = TaskEnded(
            step=step.key, result=result, occurrence=task.occurrence, is_steered=is_steered
        )
        run.add(ended, task.expert)
        in_turn.record_proposals(run, step, made)


def _end(run: Run, step: Step, result: Result, cause: Cause | None = None) -> None:
    ended = TaskEnded(step=step.key, result=result, occurrence=step.task.occurrence, cause=cause)
    run.add(ended, step.task.expert)
    run.stream(step.key)


def _equal_write(turn: Turn, step: Step, task: Task, result: Result) -> Step | None:
    """The step with the same key at the expert, which alone can tell two spellings equal."""
    own = task.expert, result.write_id, task.occurrence
    typed = (s for s in turn.steps if s.task.operation and not s.is_carried)
    for other in typed if task.operation and result.write_id else ():
        if other.ended and own == (
            other.task.expert,
            other.ended.result.write_id,
            other.task.occurrence,
        ):
            return other
    return None


def _leaving_files(run: Run, task: Task, result: Result) -> Result:
    """A handoff takes along the files that the next expert takes. It could correct no refusal."""
    manifest = run.parts.experts.manifests.get(result.handoff.expert if result.handoff else "")
    if result.handoff is None or manifest is None:
        return result
    taken = [
        each.name for each in task.attachments if accepts(manifest.attachments, each.mime_type)
    ]
    for name in (name for name in dict.fromkeys(task.attach) if name not in taken):
        run.add(Noted(text=f"{result.handoff.expert} cannot read {name}."), task.expert)
    return result.model_copy(
        update={"handoff": result.handoff.model_copy(update={"attach": taken})}
    )


async def _unless_made_before(run: Run, task: Task, failure: Result) -> Result:
    """A failure promises that nothing changed. If an earlier try wrote, report that instead."""
    rows = await run.parts.writes.of_earlier_try(run.user, task)
    if not rows:
        return failure
    row = rows[0]
    if task.operation and row.state != states.State.UNKNOWN and (row.opened_at or row.result):
        return views.for_turn(row, run.thread).model_copy(update={"task_id": task.id})
    answer = f"This was sent to {task.expert} before, and I cannot tell yet how it ended."
    return Result.of(task, "unknown", answer, usage=failure.usage)


async def _follow(run: Run, task: Task, started: Result) -> Result:
    writes, limits = run.parts.writes, run.parts.experts.manifests[task.expert].limits
    running = states.running(started, limits) | {"asker": run.asker}
    row = await writes.follow_job(run.user, run.thread, task, started, running)
    if (ended := views.outcome(row)) and not ended.proposals:  # this request is a repeat
        await run.log.add_if(writes.taking_news(row), lambda: None)
        return ended.model_copy(update={"task_id": task.id})
    answer = wording.followed(started.answer, wording.will_tell(row, run.thread))
    return started.model_copy(update={"answer": answer, "ticket": row.id, "proposals": []})
