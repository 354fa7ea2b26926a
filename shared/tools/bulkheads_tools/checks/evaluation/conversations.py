"""Playing conversations. They approve writes, so the fleet must be a throwaway one."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any, Protocol

from langchain_core.language_models import BaseChatModel

from bulkheads.admin.trial.operations import Operations
from bulkheads.contract import Card
from bulkheads.errors import BulkheadsError
from bulkheads_tools.checks.evaluation import verdict
from bulkheads_tools.checks.evaluation.cases import Cases, ConversationCase, Write
from bulkheads_tools.checks.evaluation.customer import FixedCustomer, PlayedCustomer
from bulkheads_tools.checks.evaluation.report import Outcome
from bulkheads_tools.checks.evaluation.transcript import Transcript
from bulkheads_tools.conversation import Output

Wave = list[tuple[ConversationCase, int]]
"""The cases that share one fleet, each with the number of its repeat."""

_AUDIT_TRIES = 3


class Chat(Protocol):
    """One user's thread."""

    async def say(self, text: str) -> Output: ...
    async def decide(self, *decisions: str) -> Output: ...
    async def request(self, method: str, path: str, **options: Any) -> Any: ...


def waves(cases: Iterable[ConversationCase], repeats: int) -> list[Wave]:
    """No wave has a user twice, so each conversation finds its user's data untouched."""
    by_user: dict[str, Wave] = defaultdict(list)
    for case in cases:
        by_user[case.user] += [(case, repeat) for repeat in range(1, repeats + 1)]
    return [[each for each in wave if each] for wave in zip_longest(*by_user.values())]


async def read_operations(chat: Chat) -> Operations:
    return Operations(Card(**each) for each in await chat.request("GET", "/cards"))


def check_arguments(cases: Cases, by_role: dict[str, Operations]) -> None:
    """Refuse an expected write with an argument that its operation does not take."""
    for line, case in cases.conversations.items():
        for number, write in enumerate(case.writes):
            if unknown := by_role[case.role].unknown_keys(**write.model_dump()):
                fault = f"writes.{number}.{unknown[0]}: {write.operation} has no such argument"
                raise cases.error(line, fault)


async def play(
    case: ConversationCase,
    repeat: int,
    chat: Chat,
    operations: Operations,
    model: BaseChatModel | None,
    max_turns: int,
) -> Outcome:
    """Play one case to its end, and judge it. What breaks it off is one of its faults."""
    customer: FixedCustomer | PlayedCustomer = FixedCustomer(case.turns)
    if case.scenario:
        assert model
        customer = PlayedCustomer(case.scenario, model, max_turns)
    transcript, faults = Transcript(), []
    try:
        await _talk(customer, chat, transcript)
    except BulkheadsError as error:
        faults.append(str(error))
    try:
        faults += verdict.write_faults(case.writes, await _writes_made(chat, case.user), operations)
    except BulkheadsError as error:
        faults.append(f"The writes are not known. {error}")
    return Outcome(
        case=case,
        repeat=repeat,
        faults=[*faults, *verdict.reply_faults(case, transcript)],
        repeated_lookups=verdict.repeated_lookups(transcript, operations),
        transcript=transcript,
    )


async def _talk(
    customer: FixedCustomer | PlayedCustomer, chat: Chat, transcript: Transcript
) -> None:
    while move := await customer.next_move(transcript):
        if move.say:
            output = await chat.say(move.say)
        else:
            times = len(transcript.cards) if len(move.decide) == 1 else 1
            output = await chat.decide(*move.decide * times)
        transcript.add(move, output)


async def _audit(chat: Chat, user: str, offset: int = 0) -> dict[str, list[dict[str, Any]]]:
    """Each expert's writes for a user, from that place to the oldest."""
    for attempt in range(_AUDIT_TRIES):  # on a busy machine, an expert can miss the route's wait
        await asyncio.sleep(attempt / 2)
        audit = await chat.request("GET", "/audit", params={"user": user, "offset": offset})
        if not audit["unreachable"]:
            break
    else:
        raise BulkheadsError(f"No audit record came from {', '.join(audit['unreachable'])}.")
    older = await _audit(chat, user, audit["next_offset"]) if audit["next_offset"] else {}
    return {expert: page + older.get(expert, []) for expert, page in audit["writes"].items()}


async def _writes_made(chat: Chat, user: str) -> list[Write]:
    made = []
    for expert, records in (await _audit(chat, user)).items():
        for record in reversed(records):
            if record["result"] == "unknown":
                raise BulkheadsError(f"{expert} broke off in: {record['effect']}")
            if record["result"] == "ok":
                operation, arguments = record["operation"], record["arguments"]
                made.append(Write(expert=expert, operation=operation, arguments=arguments))
    return made
