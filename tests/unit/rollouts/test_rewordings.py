"""What an operator is told of a candidate that words its answers differently."""

import pytest

from bulkheads import Call, Expert, Result, Task
from bulkheads.admin.rollouts.differences import unlike
from tests.fleets import task
from tests.unit.rollouts.tills import REFUND, TOTAL, USERS, rolling, till

LINES = "Spent: $244.00\nRefunded: $18.00"


@pytest.mark.parametrize(
    ("old", "new", "are_moved"),
    [
        (LINES, "You have spent $244.00, and we have refunded $18.00.", False),
        (LINES, "$244.00 spent\n$18.00 refunded", False),
        (LINES, "So far you spent $244.00 of which we refunded $18.00", False),
        ("You spent $9, with $2 off.", "That was $9, and you got $2 off.", False),
        (LINES, "You have spent $18.00\nWe have refunded $244.00", True),
        (LINES, "We refunded $244.00\nYou spent $18.00", True),
        (LINES, "$244.00 refunded and $18.00 spent", True),
        (LINES, "Refunded: $244.00\nPaid: $18.00", True),
        ("Net: $9; tax: $2", "Tax $9; net $2", True),
        ("We refund $5 of $50.", "You get back $50 of $5.", True),
        ("$179 in 2 orders", "2 orders, $179", False),
        (
            "Order #W1 is here. It left on 2030-03-04.",
            "#W1 is here. The order left 2030-03-04",
            False,
        ),
        (
            "- open: $9 in 1 order\n- paid: $2 in 1 order",
            "paid: $9 in 1 order\nopen: $2 in 1 order",
            True,
        ),
        (
            "- Lamp (big, red), $9\n- Desk (low, red), $2",
            "Desk (big, red), $9\nLamp (low, red), $2",
            True,
        ),
        ("#W1 $9\n#W2 $2", "Order #W1: $2\nOrder #W2: $9", True),
    ],
)
def test_a_figure_that_has_moved_is_a_difference_of_figures(old, new, are_moved):
    asked = Task(expert="till", operation="total")
    found = unlike(asked, *(Result.of(asked, "ok", each) for each in (old, new)))
    assert found == ({"answer", "figures in answer"} if are_moved else {"answer"})


def saying(words):
    async def first(call):
        return words.format(user=call.user, paid=USERS.index(call.user) + 70)

    return till(first=first)


def shown(status, kind="total: answer"):
    diff = status["evidence"]["diffs"][kind]
    lines = ["{before}[-{old}-][+{new}+]{after}".format(**each) for each in diff["changes"]]
    return lines, diff["hidden"]


async def test_accepting_new_words_does_not_accept_amounts_on_the_wrong_lines():
    stable, candidate = saying("Spent: ${paid}\nRefunded: $5"), saying("Paid $5\nGot back ${paid}")
    async with rolling(candidate, stable) as rollout:
        await rollout.start(stages=[100])
        await rollout.use(TOTAL)
        status = await rollout.post("/accept", {"kinds": ["total: answer"]})
        assert status["evidence"]["unaccepted"] == ["total: figures in answer"]
        assert (await rollout.chat("ann").send(TOTAL))["results"][0]["revision"] == "v1"


async def test_words_are_shown_once_they_have_changed_alike_for_three_users():
    async with rolling(saying("You have paid ${paid}."), saying("You have spent ${paid}.")) as it:
        await it.start(stages=[1, 100])  # users who are not moved count too
        status = await it.use(TOTAL, users=USERS[:2], times=3)
        assert shown(status) == ([], 1)
        async with it.admin.findings._database.read() as db:
            stored = await (await db.connection()).exec_driver_sql(
                "SELECT * FROM rollout_rewordings"
            )
            assert "paid" not in str(rows := stored.all())
        assert rows
        status = await it.use(TOTAL, users=USERS[2:3])
        assert shown(status) == (["You have[- spent-][+ paid+] #."], 0)
        assert shown(await it.post("/abort")) == shown(status)


async def test_a_users_own_words_are_shown_neither_as_a_change_nor_beside_one():
    stable = saying("Dear {user}, you spent ${paid}. That is all there is to it. Bye.")
    candidate = saying("Dear {user}, you paid ${paid}. That is all there is to it. Bye {user}.")
    async with rolling(candidate, stable) as rollout:
        await rollout.start()
        status = await rollout.use(TOTAL)
    assert shown(status) == (["[- spent-][+ paid+]"], len(USERS))


async def test_a_figure_that_has_changed_alike_for_everyone_is_shown_and_a_users_own_is_not():
    stable = saying("Within 30 days you get back ${paid}.")
    candidate = saying("Within 14 days you get back ${paid}0.")
    async with rolling(candidate, stable) as rollout:
        await rollout.start()
        status = await rollout.use(TOTAL)
    expected = (["Within[- 30-][+ 14+] days you get back"], len(USERS))
    assert shown(status, "total: figures in answer") == expected


async def test_one_customers_record_is_not_shown_because_three_members_of_staff_have_read_it():
    def desk(words):
        expert = Expert("till", "Counts money.")

        @expert.read(scope="till:read")
        async def debt(call: Call, customer: str) -> str:
            """Say what a customer owes."""
            return f"{customer} {words} $5."

        return expert

    async with rolling(desk("must pay"), desk("owes")) as rollout:
        await rollout.start()
        found = []
        for user, customer in zip(USERS, ["Dana"] * 4 + ["Eve", "Finn"], strict=True):
            await rollout.chat(user, "staff").send(task("till", "debt", customer=customer))
            found.append(shown(await rollout.status(), "debt: answer"))
    assert found == [([], 1)] * 5 + [(["[- owes-][+ must pay+]"], 0)]


async def test_a_proposals_words_are_shown_too():
    async with rolling(till(refund="180.00")) as rollout:
        await rollout.start()
        status = await rollout.use(REFUND)
    assert shown(status, "refund: figures in proposal") == (["Refund[- $18.00-][+ $180.00+]"], 0)


async def test_nothing_of_a_sealed_experts_words_is_shown():
    async with rolling(
        saying("You are ill."), saying("Fine."), manifest={"sealed": True}
    ) as rollout:
        await rollout.start()
        evidence = (await rollout.use(TOTAL))["evidence"]
    assert (evidence["unaccepted"], evidence["diffs"]) == (["total: answer"], {})
