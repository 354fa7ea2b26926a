"""Two revisions of one expert behind an orchestrator, all in the test's process."""

import asyncio
import itertools
import time
from contextlib import asynccontextmanager

from sqlalchemy import func, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from bulkheads import Call, Expert, Orchestrator, Refused, Reply
from bulkheads.testing import run_orchestrator
from bulkheads.testing.harness import make_service
from tests.fleets import task

URL = "http://candidate.invalid"
USERS = ["ann", "bob", "cy", "dee", "eli", "fay"]
TOTAL, REFUND = task("till", "total"), task("till", "refund")
ASK = {"expert": "till", "instruction": "How much have I spent?"}
AUTO = {"auto": True, "stage_seconds": 0}
QUICK = {"min_samples": 4, "max_slowdown": 1000}


class Base(DeclarativeBase):
    pass


class Refund(Base):
    __tablename__ = "refunds"
    id: Mapped[int] = mapped_column(primary_key=True)
    owner: Mapped[str]


def till(words="You have spent", amount="244.00", refund="18.00", first=None, **options):
    """`first` runs before each read, and what it returns is the answer."""
    expert = Expert("till", "Counts money.", tables=Base.metadata, **options)

    @expert.read(scope="till:read")
    async def total(call: Call) -> Reply:
        """Sum what the user has spent."""
        if first and (instead := await first(call)) is not None:
            return instead
        now = time.time_ns()
        return Reply(f"{words} ${amount}, as of {now}.", {"total": amount, "as_of": now})

    @expert.read(scope="till:read")
    async def refunds(call: Call) -> int:
        """Count the refunds of all users."""
        call.memory["counted"] = True
        return await call.db.scalar(select(func.count(Refund.id)))

    async def give_back(call: Call) -> str:
        """Give some money back."""
        if refund is None:
            raise Refused("No.")
        await call.confirm(f"Refund ${refund}")
        call.db.add(Refund(owner=call.user))
        return "Refunded."

    give_back.__name__ = "refund"
    expert.write(scope="till:write")(give_back)
    return expert


def raising(error, *only):
    async def first(call):
        if call.user in only or not only:
            raise error

    return first


def in_turn(*values):
    answers = itertools.cycle(values)

    async def first(call):
        return next(answers)

    return first


class Rollout:
    def __init__(self, chat, stable, candidate):
        self.chat, self.operator = chat.chat, chat.chat("olga", "operator")
        self.stable, self.candidate = stable, candidate
        self.admin = chat._service._admin

    def post(self, action="", json=None, **params):
        return self.operator.request("POST", f"/rollouts/till{action}", json=json, params=params)

    def start(self, auto=False, cases=(), **plan):
        return self.post(json={"url": URL, "plan": QUICK | plan, "auto": auto, "cases": cases})

    async def status(self):
        """Once all that the calls have set off is done, and the orchestrator has looked."""
        while self.admin.background.tasks:
            await asyncio.gather(*self.admin.background.tasks)
        await self.admin.watch.look()
        return (await self.operator.request("GET", "/rollouts"))[0]

    async def use(self, *tasks, users=USERS, times=1):
        for user in list(users) * times:
            await self.chat(user).send(*tasks)
        return await self.status()

    async def moved(self, count):
        """Some users who are on the candidate now."""
        rollouts = self.admin.watch._rollouts
        rollout, found = await rollouts.latest("till"), []
        names = map("user-{}".format, itertools.count())
        while len(found) < count:
            found += [user := next(names)] * await rollouts.is_moved(rollout, user)
        return found


@asynccontextmanager
async def rolling(
    candidate, stable=None, *, model=None, judge=None, manifest=None, settings=None, **options
):
    if judge:
        settings = {"judge_model": "scripted", "openai_base_url": judge.url} | (settings or {})
    orchestrator, manifests = Orchestrator(**options), {"till": manifest or {}}
    async with run_orchestrator(
        orchestrator, stable or till(model=model), manifests=manifests, settings=settings
    ) as chat:
        fleet = chat._service.parts.experts._connect.__self__
        old = fleet.services["till"]
        old.settings.revision = "v1"
        keys = old.manifest.model_dump() | {"url": URL}
        new = make_service(candidate, fleet._home, keys, None, revision="v2")
        fleet.services["candidate"] = new
        async with new.running():
            rollout = Rollout(chat, old, new)
            yield rollout
            await rollout.admin.background.aclose()


def verdict(status):
    return tuple(status["evidence"]["verdict"].values())


def others(moved):
    """The users who came before the last of these, and are on stable."""
    everyone = [f"user-{n}" for n in range(int(moved[-1].partition("-")[2]))]
    return [user for user in everyone if user not in moved]
