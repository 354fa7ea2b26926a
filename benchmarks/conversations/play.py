"""Playing a case through one system, and checking how it ends."""

import json
import tempfile
from pathlib import Path

from benchmarks.conversations.cases import Case
from benchmarks.conversations.chats import Chat
from benchmarks.conversations.providers import Provider
from benchmarks.conversations.script import Script
from benchmarks.conversations.shop import records_of, state
from bulkheads.testing import ScriptedModel
from bulkheads.testing.harness import ExpertHarness


async def play(
    case: Case, chat: Chat, orders: ExpertHarness, model: ScriptedModel | Provider
) -> None:
    """On a freshly imported shop. Afterwards, `model` holds this conversation's requests."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "shop.json").write_text(json.dumps(records_of(case)))
        await orders.load(path, replace=True)
    orders.user = case.customer
    model.script(script := Script(case))
    try:
        waiting = [await chat.say(case.request)]
        script.hear(case.answer(), case.mistaken())
        waiting.append(await chat.say(case.answer()))
        script.hear(case.correction(), case.writes)
        waiting.append(await chat.say(case.correction()))
        waiting.append(await chat.approve() if waiting[-1] else 0)
    finally:
        if script.fault:
            raise AssertionError(f"Case {case.id}: {script.fault}") from script.fault

    writes = len(case.writes)
    if waiting != [0, writes, writes if case.accepted else 0, 0]:
        raise AssertionError(f"Case {case.id} has {writes} writes, but approvals were {waiting}.")
    if (found := await state(orders, case)) != case.after:
        raise AssertionError(f"Case {case.id} ended in {found}, not in {case.after}.")
