"""What the planner is shown of the experts.

The system prompt has as much as there is room for. An expert's other operations, and a policy that
had no room, follow the plan that first needed them. So nothing before that point changes, and a
provider's cache of it stays valid.
"""

from dataclasses import dataclass
from functools import cached_property

from bulkheads.contract import Card, Operation, Task
from bulkheads.contract.caps import cut
from bulkheads.contract.card import GUIDANCE_CHARS
from bulkheads.models.signatures import signature
from bulkheads.orchestrator.conversation.events import Entry
from bulkheads.orchestrator.planning.schema import Plan

_SEALED = (
    "It is sealed: you learn only a task's status, so give it the whole request. The user always "
    "reads its answer."
)
_FOR_MODELS = 'Its reads return raw data, so use then "plan", and answer in your own words.'
_DESCRIBE = (
    "Where an expert has more than is shown, name it in the plan's list `describe`. Its other "
    "operations and its policy then come with the results, and these two are ours to follow."
)
_EXPLAINED = 5


@dataclass(frozen=True)
class Briefing:
    cards: list[Card]
    shortlist: list[tuple[str, str]] | None = None
    """The operations that the system prompt has room for, or None for all."""
    policy_chars: int | None = None

    @cached_property
    def _policies_fit(self) -> bool:
        chars = sum(map(len, {card.policy for card in self.cards}))
        return self.policy_chars is None or chars <= self.policy_chars

    @property
    def is_partial(self) -> bool:
        return self.shortlist is not None or not self._policies_fit

    def policies(self) -> str:
        """They come before the experts, since the shortlist may change."""
        parts = [_DESCRIBE] if self.is_partial else []
        for policy in dict.fromkeys(card.policy for card in self.cards if self._policies_fit):
            parts += [self._policy(policy)] if policy else []
        return "\n".join(parts)

    def experts(self) -> str:
        said: set[str] = set()
        return "\n".join(line for card in self.cards for line in self._lines(card, said))

    def added_to(self, entries: list[Entry]) -> list[Entry]:
        """The transcript, with what the system prompt lacks after the plan that first needed it."""
        if not self.is_partial:
            return entries
        told: set[str] = set()
        added = []
        for entry in entries:
            new = [each for each in self._needed_by(entry) if each not in told]
            told.update(new)
            added.append(entry.model_copy(update={"text": "\n".join([entry.text, *new])}))
        return added

    def policy_first(self, plan: Plan, entries: list[Entry]) -> Plan:
        """A plan that may write where the planner has not read the policy asks for that instead."""
        if self._policies_fit:
            return plan
        read = {card.policy for entry in entries for card in self._used_by(entry)}
        unread = [
            card.name
            for card in self.cards
            if card.policy and card.policy not in read
            if any(_may_write(task, card) for task in plan.tasks)
        ]
        asking = {"tasks": [], "reply": None, "then": "plan", "describe": [*plan.describe, *unread]}
        return plan.model_copy(update=asking) if unread else plan

    def _used_by(self, entry: Entry) -> list[Card]:
        names = {task["expert"] for task in entry.plan.get("tasks", ())}
        return [
            c for c in self.cards if c.name in names or c.name in entry.plan.get("describe", ())
        ]

    def _needed_by(self, entry: Entry) -> list[str]:
        used, parts = self._used_by(entry), []
        if not self._policies_fit:
            parts += [self._policy(card.policy) for card in used if card.policy]
        for card in (card for card in used if card.name in entry.plan.get("describe", ())):
            if rest := [signature(each) for each in self._offered(card, is_listed=False)]:
                parts.append("\n".join([f"# More operations of {card.name}", *rest]))
        return list(dict.fromkeys(parts))

    def _policy(self, policy: str) -> str:
        experts = ", ".join(card.name for card in self.cards if card.policy == policy)
        return f'<policy of="{experts}">\n{policy}\n</policy>'

    def _offered(self, card: Card, *, is_listed: bool) -> list[Operation]:
        return [
            each
            for each in ([] if card.instructions_only else card.operations)
            if is_listed == (self.shortlist is None or (card.name, each.name) in self.shortlist)
        ]

    def _lines(self, card: Card, said: set[str]) -> list[str]:
        lines, listed = [f"# {card.name}: {card.description}"], self._offered(card, is_listed=True)
        for each in listed:
            is_likely = not self.shortlist or (card.name, each.name) in self.shortlist[:_EXPLAINED]
            lines.append(signature(each, likeliest=is_likely, said=said))
        if card.instructions_only:
            lines.append("(by instruction)")
        elif more := len(card.operations) - len(listed):
            lines.append(f"({more} operations are not shown)")
        if card.policy and not self._policies_fit:
            lines.append("(its policy is not shown)")
        if not card.instructions_only and any(each.for_models for each in card.operations):
            lines.append(_FOR_MODELS)
        if card.history:
            lines.append("It remembers its own earlier tasks and answers in this conversation.")
        if card.attachments:
            kinds = cut(", ".join(card.attachments), 200)
            lines.append(f"It reads the user's files ({kinds}) that its task names in `attach`.")
        if card.sealed:
            readers = cut(", ".join(card.shares_with), 200)
            lines.append(_SEALED + (f" With `after`, so may {readers}." if readers else ""))
        if card.guidance:
            lines.append(cut(card.guidance, GUIDANCE_CHARS))
        return lines


def _may_write(task: Task, card: Card) -> bool:
    operation = card.operation(task.operation)
    return task.expert == card.name and (operation is None or operation.kind == "write")
