"""The planner for an orchestrator with no model. It matches words to the cards' examples."""

import re
from typing import Literal

from bulkheads import offline
from bulkheads.contract import Card, Task
from bulkheads.contract.caps import OnText
from bulkheads.offline import commands
from bulkheads.offline.pending import about_pending
from bulkheads.offline.words import ID
from bulkheads.orchestrator.conversation.events import Noted, Planned
from bulkheads.orchestrator.conversation.files import accepted
from bulkheads.orchestrator.planning.schema import Plan
from bulkheads.orchestrator.run import Run

_LANGUAGE_WISH = re.compile(
    r"(?:from now on,? )?(?:please )?(?:always )?(?:answer|reply|respond|speak|talk|write)"
    r"(?: to)?(?: me)? in (\w+)(?:,? from now on)?",
    re.IGNORECASE,
)
_NOBODY = "No expert is open to you."
_ONLY_A_DECISION = "A message cannot approve a change. Please approve or reject it below."
_POINTS_BACK = re.compile(r"\b(?:it|that|this)\b", re.IGNORECASE)


class OfflinePlanner:
    name: Literal["model", "offline"] = "offline"
    reads_results = False

    async def plan(self, run: Run, on_text: OnText | None) -> Planned:
        cards, unseen = await run.parts.experts.cards(run.caller.role)
        plan = about_pending(run, cards) or _for_experts(run, cards, unseen)
        return Planned(**dict(plan), planner=self.name, is_provisional=not plan.tasks)

    async def translates(self, run: Run) -> bool:
        return False

    async def translate(self, run: Run, notes: str, effects: str, on_text: OnText | None) -> str:
        return notes


def _for_experts(run: Run, cards: list[Card], unseen: list[str]) -> Plan:
    asked = run.turn.asked
    plan = _plan(asked.text, cards)
    for task in plan.tasks:
        taken = next(card.attachments for card in cards if card.name == task.expert)
        task.attach = accepted(asked.files, taken)
    is_missed = unseen and (not cards or offline.leaves_out(asked.text, cards))
    if is_missed:
        text = f"I cannot reach {' or '.join(unseen)} right now. Please try again in a while."
        run.add(Noted(text=text, status="unavailable"))
    if run.turn.standing:
        _at_an_approval(plan, asked.text, cards)
    elif not (plan.tasks or plan.reply or is_missed):
        able = "".join(f"\n- {card.name}: {card.description}" for card in cards)
        plan.reply = f"Here is what I can help with:{able}" if cards else _NOBODY
    return plan


def _at_an_approval(plan: Plan, request: str, cards: list[Card]) -> None:
    """A proposal stands, unless the message takes it back or goes on to something else."""
    verbs = [verb for card in cards for each in card.operations for verb in each.verbs]
    commands_one = any(commands.object_of(verb, request) is not None for verb in verbs)
    points_back = _POINTS_BACK.search(request) and not ID.search(request) and not commands_one
    if commands.withdraws(request) or commands.refuses(request, verbs):
        plan.withdraw = True
    elif points_back or not plan.tasks:
        plan.tasks = [task for task in plan.tasks if task.operation]
        plan.reply = plan.reply or (None if plan.tasks else _ONLY_A_DECISION)
    else:
        plan.withdraw = True


def _plan(request: str, cards: list[Card]) -> Plan:
    plan = Plan()
    wish = _LANGUAGE_WISH.search(request)
    if wish and re.search("from now on|always", wish[0], re.IGNORECASE):
        language = wish[1].capitalize()[:40]
        plan.remember = {"language": language}
        plan.reply = f"Noted: {language} from now on. Translating needs a model, and none is set."
        request = request.replace(wish[0], "")

    by_words = {card.name for card in cards if card.instructions_only}
    for match in offline.match(request, cards):
        if match.operation and not match.question and match.expert not in by_words:
            task = Task(expert=match.expert, operation=match.operation, arguments=match.arguments)
        else:  # the expert asks for what is missing, and gets the reply
            task = Task(expert=match.expert, instruction=match.clause)
        plan.tasks.append(task)
    return plan
