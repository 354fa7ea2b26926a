"""The experts' cards, kept fresh without making a request wait for a sick expert."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Protocol

from bulkheads.contract import Card
from bulkheads.fleet.sdk import WrongServer

logger = logging.getLogger(__name__)

_FRESH_SECONDS = 10
_FETCH_SECONDS = 3


class CardStore(Protocol):
    """Keeps each expert's last card over a restart."""

    async def load(self, expert: str) -> Card | None: ...

    async def save(self, card: Card) -> None: ...


class Cards:
    def __init__(
        self, fetch: Callable[[str], Awaitable[Card]], store: CardStore | None = None
    ) -> None:
        self._fetch, self._store = fetch, store
        self._stored: dict[str, Card | None] = {}
        self._known: dict[str, Card] = {}
        self._due: dict[str, float] = {}
        self._fetching: dict[str, asyncio.Task[None]] = {}
        self._slow: set[str] = set()

    async def of(self, experts: Iterable[str]) -> dict[str, Card]:
        """The last card seen of each. One never seen is waited for, unless it has hung before."""
        experts = list(experts)
        for expert in experts:
            if expert not in self._fetching and time.monotonic() >= self._due.get(expert, 0):
                self._fetching[expert] = asyncio.create_task(self._refresh(expert))
        unseen = set(experts) - set(self._known) - self._slow
        if waiting := [task for expert, task in self._fetching.items() if expert in unseen]:
            await asyncio.wait(waiting)
        return {expert: self._known[expert] for expert in experts if expert in self._known}

    async def aclose(self) -> None:
        tasks = list(self._fetching.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._fetching.clear()

    async def _refresh(self, expert: str) -> None:
        try:
            await self._ask(expert)
            if self._store:
                await self._keep(expert, self._store)
        except Exception as error:  # the next refresh tries again
            logger.warning("The card of %s was not kept: %s", expert, type(error).__name__)
        finally:
            del self._fetching[expert]

    async def _keep(self, expert: str, store: CardStore) -> None:
        """Store a card that has changed, or take the stored one if the expert has given none."""
        if not self._stored.get(expert):
            self._stored[expert] = await store.load(expert)
        card, stored = self._known.get(expert), self._stored[expert]
        if card and card != stored:
            await store.save(card)
            self._stored[expert] = card
        elif stored:
            self._known[expert] = stored

    async def _ask(self, expert: str) -> None:
        try:
            async with asyncio.timeout(_FETCH_SECONDS):
                card = await self._fetch(expert)
            self._known[expert] = card.model_copy(update={"name": expert})
            self._due[expert] = time.monotonic() + _FRESH_SECONDS
        except TimeoutError:
            self._slow.add(expert)
        except WrongServer as error:
            self._due[expert] = time.monotonic() + _FRESH_SECONDS
            logger.warning("No card from %s: %s", expert, error)
        except Exception as error:  # it is down, and is asked again next time
            logger.debug("No card from %s: %s", expert, type(error).__name__)
