"""An approver must share the requester's tenant, and whatever else the manifest or `same` names."""

import pytest

from bulkheads import Call, Expert, Orchestrator
from bulkheads.testing import run_expert, run_fleet, run_orchestrator
from tests.fleets import task
from tests.stand_ins.office_users import code, decide, inbox, ticket_of

ANN = {"org": {"tenant": "acme"}, "site": ["a", "b"], "email": "ann@example.com"}
MANIFEST = {"claims": ["org.tenant", "site", "email"]}
FINANCE = {"approver_role": "finance"}

buying = Expert("buying", "Orders laptops.")


@buying.write(scope="buy")
async def buy(call: Call, terms: dict) -> str:
    """Buy a laptop."""
    await call.confirm("Buy a laptop", **terms)
    return "Bought."


@pytest.fixture(scope="module")
async def fleet():
    async with run_orchestrator(Orchestrator(), buying, manifests={"buying": MANIFEST}) as chat:
        yield chat


@pytest.mark.parametrize(
    ("terms", "requester", "approver", "may"),
    [
        (FINANCE, ANN, ANN | {"email": "fay@example.com", "site": ["b", "a"]}, True),
        (FINANCE, ANN, ANN | {"org": {"tenant": "globex"}}, False),
        (FINANCE, ANN, ANN | {"site": ["a"]}, False),
        (FINANCE, ANN, {}, False),
        (FINANCE, {}, ANN, False),
        (FINANCE, {}, {}, True),
        (FINANCE, {"site": 1}, {"site": True}, False),
        (FINANCE | {"same": ["org.tenant"]}, ANN, ANN | {"site": "c"}, True),
        (FINANCE | {"same": ["email"]}, ANN, ANN | {"email": "fay@example.com"}, False),
        (FINANCE | {"same": []}, ANN, {}, True),
        ({"approver": "fay"}, ANN, {}, True),
        ({"approver": "fay", "same": ["org.tenant"]}, ANN, {}, False),
    ],
)
async def test_who_sees_and_decides(fleet, terms, requester, approver, may):
    ann, fay = fleet.chat("ann"), fleet.chat("fay", "finance")
    ann.claims, fay.claims = requester, approver
    ticket = await ticket_of(ann, task("buying", "buy", terms=terms))
    assert (await inbox(fay, ticket) is not None) == may
    if may:
        assert (await decide(fay, ticket))["status"] == "ok"
    else:
        assert [await code(decide(fay, ticket, how)) for how in ("approve", "reject")] == [404] * 2


async def test_a_program_brings_the_approvers_claims_and_the_expert_checks_them():
    async with run_expert(buying, manifest=MANIFEST) as expert:
        expert.claims = ANN
        (proposal,) = (await expert.call("buy", terms=FINANCE)).proposals
        for claims, status in ((None, "refused"), (ANN | {"site": "c"}, "refused"), (ANN, "ok")):
            done = await expert.apply(proposal, approved_by="fay", roles="finance", claims=claims)
            assert done.status == status


async def test_a_fleet_passes_the_approvers_claims_on():
    async with run_fleet(buying, manifests={"buying": MANIFEST}) as fleet:
        ann = fleet.acting_for("ann", claims=ANN)
        (proposal,) = (await ann.call("buying", "buy", terms=FINANCE)).proposals
        by = {"approved_by": "fay", "roles": ["finance"]}
        assert (await ann.apply("buying", proposal, **by)).status == "refused"
        assert (await ann.apply("buying", proposal, **by, claims=ANN)).status == "ok"


async def test_a_claim_that_the_manifest_lacks_is_the_authors_mistake(caplog):
    async with run_expert(buying) as expert:
        assert (await expert.call("buy", terms=FINANCE | {"same": ["tenant"]})).status == "failed"
    assert "`same` names 'tenant'" in caplog.text
