"""τ²-bench's retail cases as conversations: a request, a question, and a correction."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

Json = dict[str, Any]

_REASONS = {"no longer needed", "ordered by mistake"}
_ADDRESS = ("address1", "address2", "city", "state", "zip", "country")
_CITIES = ("New_York", "Chicago", "Denver", "Los_Angeles")


@dataclass(frozen=True)
class Use:
    """One use of an operation of the orders expert."""

    operation: str
    arguments: Json

    def but(self, **arguments: Any) -> "Use":
        return replace(self, arguments=self.arguments | arguments)


@dataclass(frozen=True)
class Case:
    """The customer opens with `request`, is asked for details, and answers with one of them wrong.

    At the approval they correct it, and they approve what is proposed then.
    """

    id: str
    request: str
    writes: list[Use]
    accepted: bool
    """Whether the shop's rules allow the writes as they are corrected."""
    after: Json
    user: Json
    shop: Json

    @property
    def customer(self) -> str:
        return str(self.user["user_id"])

    @property
    def facts(self) -> Json:
        """What is known of the customer before the conversation. No two customers have the same."""
        name, email = self.user["name"]["first_name"], self.user["email"]
        city = _CITIES[int(self.user["address"]["zip"]) * len(_CITIES) // 100_000]
        wishes = f"Call me {name}, and send receipts to {email}."
        return {"preferences": wishes, "time_zone": f"America/{city}"}

    def question(self) -> str:
        ids = dict.fromkeys(each.arguments.get("order_id") for each in self.writes)
        found = [f"{id} ({self._products(id)})" for id in ids if id]
        details = ", ".join(dict.fromkeys(_detail(each) for each in self.writes))
        return f"I found {', '.join(found) or 'your account'}. Please tell me {details}."

    def mistaken(self) -> list[Use]:
        """The writes as the customer first asks for them."""
        for place, write in enumerate(self.writes):
            if slip := next(self._slips(write), None):
                return [*self.writes[:place], slip, *self.writes[place + 1 :]]
        raise AssertionError(f"Case {self.id} has no detail that the customer could get wrong.")

    def answer(self) -> str:
        return " ".join(map(self._in_words, self.mistaken()))

    def correction(self) -> str:
        meant = next(w for w, said in zip(self.writes, self.mistaken(), strict=True) if w != said)
        return f"Sorry, I got that wrong. {self._in_words(meant)}"

    def product(self, item_id: str) -> Json:
        return next(each for each in self.shop["products"].values() if item_id in each["variants"])

    def item_ids(self, order_id: str) -> list[str]:
        return [each["item_id"] for each in self.shop["orders"][order_id]["items"]]

    def _slips(self, write: Use) -> Iterator[Use]:
        """Other writes that the shop would accept as well."""
        given = write.arguments
        if "reason" in given:
            yield write.but(reason=min(_REASONS - {given["reason"]}))
        elif "address1" in given:
            yield write.but(address1=f"1{given['address1']}")
        elif "new_item_ids" in given:
            meant, *rest = given["new_item_ids"]
            variants = self.product(meant)["variants"].values()
            # The cheapest first, since a gift card may have to cover the difference.
            for each in sorted(variants, key=lambda each: each["price"]):
                if each["available"] and each["item_id"] not in (meant, given["item_ids"][0]):
                    yield write.but(new_item_ids=[each["item_id"], *rest])
        else:
            returned = given["item_ids"]
            if len(returned) > 1:
                yield write.but(item_ids=returned[:-1])
            for kept in Counter(self.item_ids(given["order_id"])) - Counter(returned):
                yield write.but(item_ids=[*returned, kept])

    def _in_words(self, write: Use) -> str:
        """As a customer would put it, with no id."""
        given = write.arguments
        order_id = given.get("order_id")
        order = f"the order with the {self._products(order_id)}" if order_id else "future orders"
        if "reason" in given:
            return f"Cancel {order}: {given['reason']}."
        if "address1" in given:
            address = ", ".join(filter(None, map(given.get, _ADDRESS)))
            return f"Send {order} to {address}."
        source = self.user["payment_methods"][given["payment_method_id"]]["source"]
        method = source.replace("_", " ")
        if "new_item_ids" in given:
            wanted = "; ".join(map(self._variant, given["new_item_ids"]))
            return f"Instead I would like: {wanted}. Use my {method}."
        names = ", ".join(self.product(each)["name"] for each in given["item_ids"])
        return f"Return the {names}, and refund my {method}."

    def _variant(self, item_id: str) -> str:
        product = self.product(item_id)
        return f"{product['name']} ({', '.join(product['variants'][item_id]['options'].values())})"

    def _products(self, order_id: str) -> str:
        return ", ".join(each["name"] for each in self.shop["orders"][order_id]["items"])


def read_cases(folder: Path) -> list[Case]:
    shop = json.loads((folder / "db.json").read_text())
    return [
        Case(
            id=case["id"],
            request=case["request"],
            writes=[Use(step["operation"], step["arguments"]) for step in case["steps"]],
            accepted=all(step["accepted"] for step in case["steps"]),
            after=case["after"],
            user=shop["users"][case["customer"]],
            shop=shop,
        )
        for case in map(json.loads, (folder / "cases.jsonl").read_text().splitlines())
    ]


def _detail(write: Use) -> str:
    if "reason" in write.arguments:
        return "why you are cancelling"
    if "address1" in write.arguments:
        return "the whole address"
    return "exactly which items you mean, and which payment method to use"
