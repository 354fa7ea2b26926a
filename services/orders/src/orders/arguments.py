"""The operations' argument types. Their examples show a planner what an id looks like."""

import unicodedata
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints


def _one_line(text: str) -> str:
    # An argument is quoted in the effect that a person approves, where it must not forge a line.
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in text):
        raise ValueError("Must be one line of plain text")
    if len(text) > 200:
        raise ValueError("Must be at most 200 characters")
    return text


Line = Annotated[str, StringConstraints(strip_whitespace=True), AfterValidator(_one_line)]
Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), AfterValidator(_one_line)
]

OrderId = Annotated[Text, Field(examples=["#W1234567"])]
ProductId = Annotated[Text, Field(examples=["1234567890"])]
ItemIds = Annotated[
    list[Annotated[Text, Field(examples=["1234567890"])]], Field(min_length=1, max_length=1000)
]
PaymentMethodId = Annotated[
    Text, Field(examples=["credit_card_1234567", "gift_card_1234567", "paypal_1234567"])
]
Reason = Literal["no longer needed", "ordered by mistake"]
Fault = Literal["late", "damaged"]
Dollars = Annotated[int, Field(ge=1, le=100_000)]
