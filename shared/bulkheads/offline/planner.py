"""The planner for an orchestrator with no model. It matches words to the cards' examples."""

import re
from typing import Literal

from bulkheads import offline
from bulkheads.contract import Card, Task
from bulkheads.contract.caps import OnText
from bulkheads.offline import commands
from bulkheads.offline.pending import about_pending
from bulkheads.offline.words import ID
from bulkheads.orchestrator.messages import accepted
from bulkheads.orchestrator.planning.schema import Plan
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.state import Json
from bulkheads.orchestrator.turn import Turn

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

    async def plan(self, run: Run, turn: Turn, stored: list[Json], on_text: OnText | None) -> Plan:
        cards, unseen = await run.parts.experts.cards(run.role)
        if own := about_pending(turn, cards):
            return own
        plan = _plan(turn.request, cards)
        for task in plan.tasks:
            taken = next(card.attachments for card in cards if card.name == task.expert)
            task.attach = accepted(turn.attached, taken)
        if turn.standing:
            _at_an_approval(plan, turn.request, cards)
        elif not (plan.tasks or plan.reply):
            able = "".join(f"\n- {card.name}: {card.description}" for card in cards)
            plan.reply = f"Here is what I can help with:{able}" if cards else _NOBODY
        if unseen and (not cards or offline.leaves_out(turn.request, cards)):
            turn.notes.append(f"I cannot reach {' or '.join(unseen)} right now.")
        return plan

    async def translates(self, run: Run, language: str | None) -> bool:
        return False

    async def translate(
        self, run: Run, turn: Turn, notes: str, effects: str, on_text: OnText | None
    ) -> str:
        return notes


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
