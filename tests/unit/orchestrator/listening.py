"""Listening to a caller's `messages` stream."""

import threading
import time

from bulkheads.models.streaming import HOLD_SECONDS


def words(expert, text="Go"):
    return {"expert": expert, "instruction": text}


class Listener(list):
    """The pieces that a caller has been given."""

    def __init__(self, chat):
        self._heard = threading.Event()
        chat.on_text = lambda text: (self.append(text), self._heard.set())

    @property
    def text(self):
        return "".join(self)

    def awaited(self, first, *rest):
        """A reply that goes on only when the caller has something."""
        yield first
        assert self._heard.wait(60)
        yield from rest

    def broken(self, first):
        """A reply that breaks off once the caller has its first piece."""
        yield from self.awaited(first)
        raise ConnectionError


def slowly(*pieces):
    """Long enough for what is held back to be let go."""
    for piece in pieces:
        yield piece
        time.sleep(2 * HOLD_SECONDS)


async def earn_trust(chat, model, *experts):
    """On another thread, the planner's model and each expert's write one plain reply."""
    model.script(lambda _: "Hello.")
    await chat.chat().say("Hi")
    for expert in experts:
        await chat.chat().send(words(expert))
