"""What the benchmark needs of a fleet, and of a way into it."""

from dataclasses import dataclass
from typing import Any, Protocol

import psutil


class Deployment(Protocol):
    def start(self) -> None:
        """Returns once every service takes requests."""

    def stop(self) -> None: ...

    def services(self) -> list[psutil.Process]: ...

    def stores(self) -> list[psutil.Process]:
        """Its database servers."""

    def writes(self) -> list[tuple[str, float]]:
        """The record and the time of each write, read from the expert's own table."""


@dataclass(frozen=True)
class Reply:
    text: str
    approval: Any = None
    """What `approve` needs, if the run has paused for one."""


class Way(Protocol):
    """A client. Each conversation has a user of its own, whose name is the conversation's id."""

    def sign_in(self, conversation: str) -> None:
        """This is not timed."""

    async def say(self, conversation: str, words: str) -> Reply: ...

    async def approve(self, conversation: str, approval: Any) -> Reply: ...
