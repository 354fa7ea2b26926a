"""The planner for an orchestrator with no model. It matches words to the cards' examples."""

import re
from typing import Literal

from langchain_core.messages import AnyMessage

from bulkheads import offline
from bulkheads.contract import Card, Task
from bulkheads.orchestrator.planning.prompts import latest_request
from bulkheads.orchestrator.planning.schema import Plan
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.turn import Turn

_LANGUAGE_WISH = re.compile(
    r"(?:from now on,? )?(?:please )?(?:always )?(?:answer|reply|respond|speak|talk|write)"
    r"(?: to)?(?: me)? in (\w+)(?:,? from now on)?",
    re.IGNORECASE,
)


class OfflinePlanner:
    name: Literal["model", "offline"] = "offline"

    async def plan(
        self, run: Run, turn: Turn, messages: list[AnyMessage], cards: list[Card]
    ) -> Plan:
        return _plan(latest_request(messages), cards)

    async def reword(self, run: Run, turn: Turn, request: str, notes: str) -> str:
        return notes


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

    if not (plan.tasks or plan.reply):
        able = "".join(f"\n- {card.name}: {card.description}" for card in cards)
        plan.reply = (
            f"Here is what I can help with:{able}" if cards else "No expert is open to you."
        )
    return plan
