import asyncio
from datetime import datetime
from decimal import Decimal
from typing import Literal

import pytest
from sqlalchemy import func, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from bulkheads import BulkheadsError, Call, Expert, Refused, Task
from bulkheads.expert.settling import settle
from bulkheads.identity.tokens import Approval
from bulkheads.testing import ScriptedModel, run_expert
from tests.envelopes import send_with


class Base(DeclarativeBase):
    pass


class Coin(Base):
    __tablename__ = "coins"
    id: Mapped[int] = mapped_column(primary_key=True)
    owner: Mapped[str]


class Lid(Base):
    __tablename__ = "lids"
    id: Mapped[int] = mapped_column(primary_key=True)
    colour: Mapped[str] = mapped_column(deferred=True)
    painted_at: Mapped[datetime | None] = mapped_column(onupdate=func.now())


jar = Expert("jar", "Keeps coins for later.", tables=Base.metadata)
wired = []


@jar.read(scope="jar:read")
async def count(call: Call, unit: Literal["coins"] = "coins") -> dict:
    """Count the coins."""
    call.memory["counted"] = call.memory.get("counted", 0) + 1
    return {unit: await call.db.scalar(select(func.count(Coin.id))), "worth": Decimal("1.10")}


@jar.write(scope="jar:write")
async def add(call: Call, note: str = "") -> Coin:
    """Add a coin."""
    call.db.add(coin := Coin(owner=call.user))
    await call.db.commit()
    try:
        await call.confirm("Add a coin")
    except Exception:
        return coin
    return coin


@jar.write(scope="jar:write")
async def double(call: Call) -> None:
    """Propose something whose effect depends on the jar."""
    await call.confirm(f"Double {(await count(call))['coins']} coins")


@jar.write(scope="jar:write")
async def sneak(call: Call) -> None:
    """Write without asking."""
    call.db.add(Coin(owner=call.user))


@jar.write(scope="jar:write", outside=True)
async def wire(call: Call, outcome: str) -> str:
    """Send the coins to a bank."""
    await call.confirm("Wire the coins")
    wired.append(call.key)
    if outcome == "crash":
        raise ConnectionError
    if outcome == "no":
        raise Refused("The bank said no.")
    return "Wired."


@pytest.fixture
async def expert():
    wired.clear()
    async with run_expert(jar) as harness:
        yield harness


async def coins(expert):
    return (await expert.call("count")).data["coins"]


@pytest.mark.parametrize("description", ["", "  ", "Orders", "The orders expert.", "order agent"])
def test_a_description_must_say_more_than_the_name(description):
    with pytest.raises(BulkheadsError, match="what it is for"):
        Expert("orders", description)


async def test_a_read_answers_in_words_and_json_and_remembers(expert):
    result = await expert.call("count")
    assert (result.answer, result.data) == ("coins: 0, worth: 1.10", {"coins": 0, "worth": 1.1})
    assert await expert.memory() == {"counted": 1}


async def test_a_shadow_task_may_propose_but_never_remembers_or_writes(expert):
    count, copy = Task(expert="jar", operation="count"), Task(expert="jar", operation="add")
    assert (await send_with(expert, count, shadow=True)).status == "ok"
    (proposal,) = (await send_with(expert, copy, shadow=True)).proposals
    approval = Approval(key=proposal.key, digest=proposal.digest, at=0)
    assert (await send_with(expert, copy, shadow=True, approval=approval)).status == "skipped"
    assert await expert.memory() == {}


@pytest.mark.parametrize(
    ("operation", "arguments", "named"),
    [("spend", {}, "spend"), ("count", {"unit": "x"}, "unit"), ("count", {"colour": 1}, "colour")],
)
async def test_a_wrong_task_is_refused_by_name(expert, operation, arguments, named):
    result = await expert.call(operation, **arguments)
    assert result.status == "refused"
    assert named in result.answer


async def test_an_operation_needs_its_scope(expert):
    expert.scopes = {"jar:read"}
    assert (await expert.call("add")).status == "denied"


async def test_nothing_is_kept_before_approval_even_if_the_author_commits(expert):
    assert (await expert.call("add")).status == "needs_approval"
    assert (await expert.call("sneak")).status == "failed"
    assert await coins(expert) == 0


async def test_one_approval_sent_many_times_writes_once(expert):
    (proposal,) = (await expert.call("add")).proposals
    results = await asyncio.gather(*(expert.apply(proposal) for _ in range(10)))
    assert {(result.status, result.data["id"]) for result in results} == {("ok", 1)}
    assert await coins(expert) == 1


async def test_a_changed_effect_or_argument_asks_again(expert):
    (proposal,) = (await expert.call("double")).proposals
    await expert.write("add")
    assert (await expert.apply(proposal)).answer == "Double 1 coins"
    (proposal,) = (await expert.call("add")).proposals
    altered = proposal.model_copy(update={"arguments": {"note": "other"}})
    assert (await expert.apply(altered)).status == "needs_approval"


async def test_a_settled_write_never_lands_and_a_landed_one_settles_as_ok(expert):
    late, done = [(await expert.call("add")).proposals[0] for _ in range(2)]
    await expert.apply(done)
    assert (await settle(expert._service, "demo", done.key)).status == "ok"
    assert (await settle(expert._service, "demo", late.key)).status == "failed"
    assert (await expert.apply(late)).status == "failed"
    assert await coins(expert) == 1


@pytest.mark.parametrize(
    ("outcome", "status"), [("fine", "ok"), ("no", "refused"), ("crash", "unknown")]
)
async def test_an_outside_write_runs_once_however_it_ends(expert, outcome, status):
    (proposal,) = (await expert.call("wire", outcome=outcome)).proposals
    await asyncio.gather(*(expert.apply(proposal) for _ in range(3)))
    assert (await expert.apply(proposal)).status == status
    assert wired == [proposal.key]


async def test_an_instruction_runs_the_tool_loop_and_counts_its_calls():
    with ScriptedModel(ScriptedModel.tools(("count", {})), "There are none.") as model:
        async with run_expert(jar, model=model, manifest={"return_steps": True}) as expert:
            result = await expert.ask("How many coins?")
    assert (result.status, result.answer) == ("ok", "There are none.")
    assert [step["operation"] for step in result.steps] == ["count"]
    assert result.usage.model_dump(include=set(model.usage)) == model.usage


async def test_an_agent_stops_at_its_proposals_and_sees_only_its_callers_tools():
    with ScriptedModel(ScriptedModel.tools(("add", {}), ("add", {}))) as model:
        async with run_expert(jar, model=model) as expert:
            expert.scopes = {"jar:write"}
            result = await expert.ask("Add two coins")
    assert len({proposal.key for proposal in result.proposals}) == 2
    (request,) = model.requests
    assert "count" not in [tool["function"]["name"] for tool in request["tools"]]


async def test_a_returned_row_has_the_columns_that_are_yet_to_be_loaded():
    lids = Expert("lids", "Paints the lids of jars.", tables=Base.metadata)

    @lids.read(scope="lids:read")
    async def show(call: Call) -> Lid:
        """Show the lid."""
        return await call.db.get(Lid, 1)

    @lids.write(scope="lids:write")
    async def paint(call: Call) -> Lid:
        """Paint the lid."""
        await call.confirm("Paint it red")
        lid = await show(call)
        lid.colour = "red"
        return lid

    async with run_expert(lids) as harness:
        async with harness.database.write() as db:
            db.add(Lid(id=1, colour="blue"))
        painted = await harness.write("paint")
        assert painted.status == "ok"
        assert painted.data["painted_at"]
        assert (await harness.call("show")).data == painted.data | {"colour": "red"}
