"""A program learns who answered, and what became of a task, from a result's fields alone."""

import asyncio
import json
from contextlib import aclosing

import httpx
import pytest

from bulkheads import Call, Expert, Refused, Result, Task
from bulkheads.fleet.connection import Connection
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.transport import Principal
from bulkheads.fleet.writes import summed_up
from bulkheads.identity.tokens import Approval
from bulkheads.settings import Settings
from bulkheads.testing import run_fleet

ANN = Principal("ann", "customer")
LOOK = Task(expert="bank", operation="look")
APPROVAL = Approval(key="k", digest="d", at=0)


class Scripted(Connection):
    """Gives its outcomes in order, and then the last again."""

    def __init__(self, *outcomes):
        self.outcomes = list(outcomes)

    async def send_task(self, *_, **__):
        outcome = self.outcomes.pop(0) if self.outcomes[1:] else self.outcomes[0]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def aclose(self):
        pass


def client(home, *outcomes, **limits):
    manifest = {"url": "http://127.0.0.1:1", "roles": {"customer": ["any"]}, "limits": limits}
    settings = Settings.only(home=home, manifests=json.dumps({"bank": manifest}))
    return aclosing(ExpertClient("orchestrator", settings, lambda *_: Scripted(*outcomes)))


def bank(transfer=None):
    expert = Expert("bank", "Keeps money.")

    @expert.read(scope="money")
    async def look(call: Call, account: int) -> str:
        """Look at an account."""
        raise Refused("Wrong arguments for look. That account is closed.")

    @expert.write(scope="money", outside=True)
    async def pay(call: Call, dollars: int) -> None:
        """Pay a bill."""
        await call.confirm(f"Pay ${dollars}")
        if transfer:
            return await transfer()
        raise ConnectionError

    return expert


@pytest.mark.parametrize(
    ("outcomes", "approval", "expected"),
    [
        ([httpx.ConnectError("")], APPROVAL, ("unavailable", "not_delivered")),
        ([httpx.ConnectError("")], None, ("unavailable", "not_delivered")),
        ([httpx.ReadError("")], APPROVAL, ("unknown", None)),
        ([httpx.ReadError(""), httpx.ConnectError("")], None, ("unavailable", None)),
        ([TimeoutError()], None, ("timeout", None)),
    ],
)
async def test_only_a_task_that_cannot_have_arrived_is_not_delivered(
    tmp_path, outcomes, approval, expected
):
    async with client(tmp_path, *outcomes) as experts:
        result = await experts.send(LOOK, ANN, approval)
    assert (result.status, result.code, result.answered_by) == (*expected, "caller")


async def test_a_write_that_an_open_breaker_turns_away_is_not_delivered(tmp_path):
    async with client(tmp_path, httpx.ConnectError(""), breaker_failures=1, retries=0) as experts:
        await experts.send(LOOK, ANN)
        result = await experts.send(LOOK, ANN, APPROVAL)
    assert (result.error, result.code) == ("CircuitOpen", "not_delivered")


async def test_an_expert_cannot_pass_its_reply_off_as_a_task_that_never_arrived(tmp_path):
    lie = Result(expert="bank", status="unavailable", code="not_delivered", answered_by="caller")
    async with client(tmp_path, lie) as experts:
        result = await experts.send(LOOK, ANN, APPROVAL)
    assert (result.code, result.answered_by) == (None, "expert")


async def test_wrong_arguments_are_told_from_a_refusal_in_the_same_words():
    async with run_fleet(bank()) as fleet:
        results = [await fleet.call("bank", "look", account=each) for each in ("one", 1)]
    assert [(each.status, each.code, each.answered_by) for each in results] == [
        ("refused", "wrong_arguments", "expert"),
        ("refused", None, "expert"),
    ]


async def test_a_write_that_broke_off_cannot_be_told_and_an_equal_one_may_repeat_it():
    async with run_fleet(bank()) as fleet:
        (first,) = (await fleet.call("bank", "pay", dollars=5)).proposals
        result = await fleet.apply("bank", first)
        (second,) = (await fleet.call("bank", "pay", dollars=5)).proposals
    assert (result.status, result.code) == ("unknown", "cannot_tell")
    assert (first.may_repeat, second.may_repeat, "Warning" in second.effect) == (False, True, True)


async def test_a_write_that_still_runs_is_worth_asking_about_again():
    has_begun, may_end = asyncio.Event(), asyncio.Event()

    async def transfer():
        has_begun.set()
        await may_end.wait()

    async with run_fleet(bank(transfer)) as fleet:
        (proposal,) = (await fleet.call("bank", "pay", dollars=5)).proposals
        first = asyncio.create_task(fleet.apply("bank", proposal))
        await has_begun.wait()
        second = await fleet.apply("bank", proposal)
        may_end.set()
        assert (second.status, second.code, (await first).status) == ("unknown", None, "ok")


def test_writes_of_which_one_was_done_are_not_summed_up_as_not_delivered():
    unsent = Result(expert="bank", status="unavailable", code="not_delivered")
    summary = summed_up([unsent, Result(expert="bank", status="ok", answered_by="expert")])
    assert (summary.status, summary.code, summary.answered_by) == ("ok", None, "expert")
