"""In whole conversations with no model, a value is proposed only if it is certain."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from bulkheads import Call, Expert, NeedsInput, Orchestrator
from bulkheads.testing import run_orchestrator

club = Expert("club", "Looks after members' stays, money and notices.")
Account = Annotated[str, Field(examples=["AC-100"])]
Currency = Literal["USD", "EUR"]


class Car(BaseModel):
    plate: str


@club.write(scope="club", examples=["Book a stay"])
async def book_stay(call: Call, start: date, end: date, guests: int):
    """Book a stay."""
    await call.confirm("Book it")


@club.write(scope="club", examples=["Move the party to 2030-01-31"])
async def move_party(call: Call, day: date):
    """Move the party."""
    await call.confirm("Move it")


@club.write(scope="club", examples=["Transfer $5"])
async def transfer(call: Call, to_account: Account, from_account: Account, amount: Decimal):
    """Transfer money."""
    await call.confirm("Transfer it")


@club.write(scope="club", examples=["Convert my balance"])
async def convert(call: Call, sell: Currency, buy: Currency):
    """Convert the balance."""
    await call.confirm("Convert it")


@club.write(scope="club", examples=['Post the notice "Closed on Friday"'])
async def post_notice(call: Call, text: str):
    """Post a notice."""
    await call.confirm("Post it")


@club.write(scope="club", examples=["Invite a friend"])
async def invite_friend(call: Call, first_name: str, last_name: str, door_code: str):
    """Invite a friend."""
    await call.confirm("Invite them")


@club.write(scope="club", examples=["Order a cake"])
async def order_cake(call: Call, flavour: str = "", greeting: str = ""):
    """Order a cake."""
    if not greeting:
        raise NeedsInput("Which greeting should it have?")
    await call.confirm("Order it")


@club.write(scope="club", examples=["Register my car"])
async def register_car(call: Call, car: Car):
    """Register a car."""
    await call.confirm("Register it")


async def talk(expert, *messages):
    """Return the last output. Every message before it must have been met with a question."""
    async with run_orchestrator(Orchestrator(), expert) as chat:
        for message in messages[:-1]:
            output = await chat.say(message)
            assert [each["status"] for each in output["results"]] == ["needs_input"], message
        return await chat.say(messages[-1])


def proposed(output):
    [interrupt] = output["__interrupt__"]
    [action] = interrupt["value"]["action_requests"]
    return action["args"]


STAY = {"start": "2031-01-02", "end": "2031-01-05", "guests": 3}
DATES = "Book a stay from 2031-01-02 to 2031-01-05"
MONEY = {"to_account": "AC-2", "from_account": "AC-1", "amount": 5}
ACCOUNTS = "from AC-1 to AC-2"
FRIEND = {"first_name": "Will", "last_name": "May", "door_code": "4711"}


@pytest.mark.parametrize(
    ("messages", "arguments"),
    [
        ([f"{DATES} for three guests"], STAY),
        (["Book a stay until 2031-01-05, from 2031-01-02, for 3 guests"], STAY),
        ([f"{DATES} in room 12", "3"], STAY),
        ([f"{DATES} for 2 or 4 guests", "three"], STAY),
        ([f"{DATES} for twenty two guests", "guests: 3"], STAY),
        (
            [
                "Book a stay for 3 guests, leaving 2031-01-05 and coming 2031-01-02",
                "2031-01-05, 2031-01-02",
                'start: "2031-01-02", end: "2031-01-05"',
            ],
            STAY,
        ),
        (["Move the party from 2031-01-02 to 2031-01-05", "2031-01-05"], {"day": "2031-01-05"}),
        (["Move the party from 2031-01-02 to Friday", "2031-01-05"], {"day": "2031-01-05"}),
        ([f"Transfer $5 {ACCOUNTS}"], MONEY),
        ([f"Transfer money {ACCOUNTS} because I owe $900", "5"], MONEY),
        (["Transfer $5 to AC-2 from AC-1"], MONEY),
        (["Transfer $5 to AC-2", "AC-1"], MONEY),
        ([f"Transfer $1,50 {ACCOUNTS}", "$5"], MONEY),
        ([f"Transfer $2 million {ACCOUNTS}", "5"], MONEY),
        ([f"Transfer money {ACCOUNTS}. The rent is $900", "5"], MONEY),
        ([f"Transfer money {ACCOUNTS}, it holds $900", "5"], MONEY),
        (["Convert my balance to EUR", "sell: USD, buy: EUR"], {"sell": "USD", "buy": "EUR"}),
        (['Post the notice "No dogs, 2 cats"'], {"text": "No dogs, 2 cats"}),
        (["Post a notice to Members", "Closed today"], {"text": "Closed today"}),
        (["Post a notice", "It is Closed", 'text: "Closed, sorry"'], {"text": "Closed, sorry"}),
        (['Post the notice "Open" in place of "Shut"', "Open"], {"text": "Open"}),
        (
            [
                "Invite a friend at 221 Baker Street",
                "Smith, Ann, 1234",
                "Ann Smith",
                "first name: Will\nlast_name: May\nDoor code = 4711",
            ],
            FRIEND,
        ),
        (["Order a cake", "Happy Birthday"], {"greeting": "Happy Birthday"}),
    ],
    ids=lambda value: " / ".join(value) if isinstance(value, list) else "",
)
async def test_it_asks_until_every_value_is_certain(messages, arguments):
    given = {name: str(value) for name, value in proposed(await talk(club, *messages)).items()}
    assert {name: value for name, value in given.items() if value} == {
        name: str(value) for name, value in arguments.items()
    }


async def test_it_says_so_when_no_answer_could_give_a_value():
    [result] = (await talk(club, "Register my car"))["results"]
    assert (result["status"], result["answer"]) == (
        "refused",
        "I need a model to read the car, and none is set.",
    )
