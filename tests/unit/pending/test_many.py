"""Many requests: a limit for each user, pages, a backlog, and those stored by the release."""

import asyncio
import shutil
import time

import pytest
from sqlalchemy import create_engine, func, insert, select

from bulkheads.orchestrator.service import _MIGRATIONS
from bulkheads.orchestrator.writes import runner
from bulkheads.orchestrator.writes.poller import Poller
from bulkheads.orchestrator.writes.repository import Writes
from bulkheads.orchestrator.writes.table import Work
from bulkheads.settings import Settings
from bulkheads.storage.connecting import database_url as url_of
from bulkheads.storage.database import Database
from bulkheads.storage.migrate import migrate
from tests.fleets import eventually, pending, statuses
from tests.stand_ins.office_users import PAY, REPORT, cancel, code, decide, ended, ticket_of
from tests.unit.pending.conftest import open_office


@pytest.fixture
def database_url(tmp_path):
    """The system tests run this file again on Postgres."""
    return f"sqlite:///{tmp_path}/orchestrator.db"


def stored_request(number, **columns):
    """A row as the release stored one that waits for finance."""
    proposal = {"operation": "pay", "arguments": {}, "effect": "Pay $100", "digest": "d"}
    own = {"id": f"{number:064}", "user_id": f"user{number}", "thread_id": "t"}
    own |= dict.fromkeys(["turn_id", "request_key"], "t")  # the column, and its name in `Work`
    times = dict.fromkeys(["opened_at", "raised_at", "changed_at"], 1.0 + number)
    later = dict.fromkeys(["due_at", "expires_at"], time.time() + 3600)
    return (
        own
        | times
        | later
        | {
            "task_key": "k",
            "expert": "office",
            "proposal": proposal | {"key": str(number), "approver_role": "finance"},
            "state": "waiting",
            "approver_role": "finance",
            "asker": {"role": "customer", "claims": {"org": "acme"}},
        }
        | columns
    )


async def test_a_user_may_have_only_so_many_waiting(database_url):
    settings = {"database_url": database_url, "max_waiting_per_user": 3}
    async with open_office(settings=settings) as office:
        first = office.somebody()
        chats = [first, first.chat()]
        for chat in chats:
            await chat.send(*[PAY] * 3)
        outputs = await asyncio.gather(*(chat.decide(*["approve"] * 3) for chat in chats))
        results = [result for output in outputs for result in output["results"]]
        refused = [each["answer"] for each in results if each["status"] == "refused"]
        assert ["3 of your requests wait" in each for each in refused] == [True] * 3
        waiting = await office.somebody("finance").request("GET", "/approvals")
        assert len(waiting) == 3

        await ticket_of(office.somebody(), PAY)
        await cancel(first, waiting[0]["ticket"])
        await ticket_of(first, PAY)


async def test_stored_requests_are_paged_within_their_tenant_and_changed_ones_go_back(
    database_url, tmp_path
):
    url = url_of("orchestrator", Settings.only(database_url=database_url))
    later = shutil.ignore_patterns("000[89]*", "00[1-9]*")
    migrate(url, shutil.copytree(_MIGRATIONS, tmp_path / "released", ignore=later), None)
    globex = {"role": "customer", "claims": {"org": "globex"}}
    rows = [stored_request(n, **({"asker": globex} if n % 2 else {})) for n in range(10)]
    rows.append(stored_request(10, raised_at=99.0))
    with (engine := create_engine(url)).begin() as db:
        db.execute(insert(Work), rows)
    engine.dispose()

    async with open_office(settings={"database_url": database_url}) as office:
        fay = office.somebody("finance")
        fay.claims = {"org": "acme"}
        pages = [await fay.request("GET", f"/approvals?limit=3&offset={n}") for n in (0, 3)]
        assert [[int(each["ticket"]) for each in page] for page in pages] == [[0, 2, 4], [6, 8]]
        assert [await code(decide(fay, rows[n]["id"])) for n in (1, 10)] == [404, 409]

        user = office.chat("user10")
        user.thread = "t"
        assert [each["description"] for each in pending(await user.news())] == ["Pay $100"]
        assert statuses(await user.decide("reject")) == ["rejected"]


@pytest.mark.parametrize("state", ["waiting", "unknown"])
async def test_a_job_does_not_wait_behind_a_backlog(database_url, state, monkeypatch):
    monkeypatch.setattr(runner, "_PAUSE_SECONDS", 3600)  # so that the backlog stays
    async with open_office(settings={"database_url": database_url}) as office:
        late = {"state": state, "due_at": 1.0, "expires_at": 1.0, "approved_at": time.time()}
        async with office.parts.database.write() as db:
            await db.execute(insert(Work), [stored_request(n, **late) for n in range(3_000)])
        chat = office.somebody()
        await office.set(chat, finish=1)
        assert (await ended(chat, await ticket_of(chat, REPORT)))["status"] == "ok"
        async with office.parts.database.read() as db:
            assert await db.scalar(select(func.count()).where(Work.due_at == 1.0)) > 1_000


async def test_one_look_reaches_a_job_behind_any_backlog_and_leaves_expiry_alone(database_url):
    database = Database("orchestrator", Settings.only(database_url=database_url), _MIGRATIONS)
    states, taken = ["waiting"] * 100 + ["approved"] * 100 + ["running"], set()

    async def work(row):
        taken.add(row.state)

    async with database.opened():
        async with database.write() as db:
            rows = [stored_request(n, state=each, due_at=n) for n, each in enumerate(states)]
            await db.execute(insert(Work), rows)
        poller = Poller(Writes(database), Work.due_at, work)
        await poller._take_up()
        await asyncio.gather(*poller._in_hand)
    assert taken == {"approved", "running"}


async def test_requests_that_expire_together_are_all_closed_each_in_its_own_words(database_url):
    async with open_office(settings={"database_url": database_url}) as office:
        rows = [stored_request(n, due_at=1.0, expires_at=1.0) for n in range(600)]
        rows[-1]["proposal"]["effect"] = "Pay $7"
        async with office.parts.database.write() as db:
            await db.execute(insert(Work), rows)

        async def are_closed():
            async with office.parts.database.read() as db:
                return set(await db.scalars(select(Work.state))) == {"closed"}

        await eventually(are_closed)
        (own,) = await office.chat("user599").request("GET", "/pending")
        assert own["result"]["answer"].endswith("did not decide it in time: Pay $7.")

        chat, tickets = office.somebody(), office.parts.writes
        ticket = await ticket_of(chat, PAY)
        assert [row.id for row in await tickets.due(Work.announce_at, [], 1)] == [ticket]
