"""A whole file of conversations, in waves that each have a throwaway fleet."""

import asyncio
import shutil
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

from langchain_core.language_models import BaseChatModel

from bulkheads.admin.trial.operations import Operations
from bulkheads.errors import BulkheadsError
from bulkheads.settings import ORCHESTRATOR
from bulkheads_tools.checks.evaluation import conversations
from bulkheads_tools.checks.evaluation.cases import Cases, ConversationCase
from bulkheads_tools.checks.evaluation.report import Outcome, as_text
from bulkheads_tools.conversation import Conversation
from bulkheads_tools.local.fleet import LocalFleet
from bulkheads_tools.local.throwaway import throwaway_fleet


@dataclass(frozen=True)
class Trial:
    cases: Cases
    repeats: int
    imports: Sequence[tuple[str, Path]]
    customer_model: BaseChatModel | None
    max_turns: int
    at_once: int
    model_seconds: float | None
    folder: Path | None
    """Where each transcript is saved as its conversation ends, and each fleet's logs."""
    progress: Callable[[str], None]

    def run(self, workspace: LocalFleet) -> list[Outcome]:
        """`workspace` gives the code and the settings. None of its processes is spoken to."""
        self._make_folder()
        waves = conversations.waves(self.cases.conversations.values(), self.repeats)
        outcomes = []
        with asyncio.Runner() as runner:  # one loop, as the model's client keeps its connections
            for number, wave in enumerate(waves, 1):
                self.progress(f"Starting throwaway fleet {number} of {len(waves)}.")
                with throwaway_fleet(workspace, self.imports, self.model_seconds) as fleet:
                    try:
                        outcomes += runner.run(self._play_wave(fleet, wave))
                    finally:
                        if self.folder:
                            logs = self.folder / f"logs/{number}"
                            shutil.copytree(fleet.home / "logs", logs, dirs_exist_ok=True)
        return outcomes

    def _make_folder(self) -> None:
        try:
            if self.folder:
                self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BulkheadsError(f"Cannot make {self.folder}: {error.strerror}.") from None

    async def _play_wave(self, fleet: LocalFleet, wave: conversations.Wave) -> list[Outcome]:
        url, slots = fleet.urls()[ORCHESTRATOR], asyncio.Semaphore(self.at_once)

        def new_chat(case: ConversationCase) -> aclosing[Conversation]:
            return aclosing(Conversation(url, fleet.token(case.user, case.role)))

        by_role: dict[str, Operations] = {}
        for role, case in {each.role: each for each in self.cases.conversations.values()}.items():
            async with new_chat(case) as chat:
                by_role[role] = await conversations.read_operations(chat)
        conversations.check_arguments(self.cases, by_role)

        async def play(case: ConversationCase, repeat: int) -> Outcome:
            async with slots, new_chat(case) as chat:
                outcome = await conversations.play(
                    case, repeat, chat, by_role[case.role], self.customer_model, self.max_turns
                )
            self.progress(outcome.title)
            if self.folder:
                path = self.folder / f"{case.id}-{repeat}.txt"
                path.write_text(as_text(outcome), encoding="utf-8", errors="replace")
            return outcome

        return await asyncio.gather(*(play(*each) for each in wave))
