"""One scripted model for every system. It knows what the customer means, but no id.

It follows the shop's guidance: look up the orders, the account and the products at once, then
make all the changes at once. Whatever a request no longer shows, it looks up again.
"""

import json
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from benchmarks.conversations.cases import Case, Json, Use
from bulkheads.testing import ScriptedModel

EXPERT = "orders"
_LANGUAGE = {"language": "English"}

Reply = str | Json | list[tuple[str, Json]]
"""Text, JSON text, or tool calls with their arguments."""


class Script:
    def __init__(self, case: Case) -> None:
        self.fault: Exception | None = None
        """What stopped it. The server's thread cannot raise it to the benchmark."""
        self._case = case
        self.hear(case.request, case.mistaken(), is_complete=False)

    def hear(self, words: str, writes: list[Use], *, is_complete: bool = True) -> None:
        """Take the customer's next message, with what they mean by it."""
        self._words, self._writes, self._is_complete = words, writes, is_complete
        self._looked_up: list[Use] = []
        self._has_proposed = False
        self._reply: str | None = None

    def __call__(self, request: Json) -> Any:
        """The reply, as `ScriptedModel` takes it."""
        if (reply := self.reply(request)) is None:
            return ScriptedModel.error(400)
        return ScriptedModel.tools(*reply) if isinstance(reply, list) else reply

    def reply(self, request: Json) -> Reply | None:
        """Answer a request of Chat Completions, or note a `fault` and return None."""
        try:
            return self._respond(request)
        except Exception as error:
            self.fault = error
            return None

    def _respond(self, request: Json) -> Reply:
        offered = {tool["function"]["name"] for tool in request.get("tools", [])}
        if offered & {f"ask_{EXPERT}", f"transfer_to_{EXPERT}"}:
            return self._delegate(offered)
        step = self._next_step(request["messages"])
        if isinstance(step, str):
            self._reply = step
        else:
            check_ids(step, request["messages"])
        if "response_format" in request:
            return self._plan(step) | _LANGUAGE
        if "plan" in offered and (plan := self._plan(step)).keys() != {"reply"}:
            return [("plan", plan | _LANGUAGE)]
        if isinstance(step, str):
            return step
        return [(use.operation, use.arguments) for use in step]

    def _plan(self, step: str | list[Use]) -> Json:
        if isinstance(step, str):
            # It hears of its writes only if they were refused, and the earlier ones still wait.
            return {"reply": step} | ({"withdraw": True} if self._has_proposed else {})
        tasks = [{"expert": EXPERT, "operation": use.operation} | _given(use) for use in step]
        return {"tasks": tasks, "then": "show" if self._has_proposed else "plan"}

    def _delegate(self, offered: set[str]) -> Reply:
        """A supervisor or a main agent passes the message down, and the expert's reply up."""
        if self._reply and "forward_message" in offered:
            return [("forward_message", {"from_agent": EXPERT})]
        if self._reply:
            return self._reply
        if f"ask_{EXPERT}" in offered:
            return [(f"ask_{EXPERT}", {"query": self._words})]
        return [(f"transfer_to_{EXPERT}", {})]

    def _next_step(self, messages: list[Json]) -> str | list[Use]:
        if self._has_proposed:
            results = takewhile(lambda each: each["role"] != "assistant", reversed(messages))
            return " ".join(each["content"] for each in [*results][::-1])
        if lookups := list(self._lookups(_shown(messages))):
            if again := [each for each in lookups if each in self._looked_up]:
                raise AssertionError(f"The result of {again[0]} lacks something that is needed.")
            self._looked_up += lookups
            return lookups
        if not self._is_complete:
            return self._case.question()
        self._has_proposed = True
        return self._writes

    def _lookups(self, shown: str) -> Iterator[Use]:
        def lacks(*needed: str) -> bool:
            return any(each.casefold() not in shown for each in needed)

        case, given = self._case, [write.arguments for write in self._writes]
        orders = [each["order_id"] for each in given if "order_id" in each]
        if any(lacks(order, *case.item_ids(order)) for order in orders):
            yield Use("list_orders", {})
        if lacks(case.customer, *case.user["payment_methods"]):
            yield Use("get_customer", {})
        products = (case.product(item) for each in given for item in each.get("new_item_ids", []))
        for id, product in {each["product_id"]: each for each in products}.items():
            stocked = [each for each in product["variants"].values() if each["available"]]
            if any(lacks(each["item_id"], *each["options"].values()) for each in stocked):
                # With neither its id nor its name in sight, it has to wait for the orders.
                known = [each for each in (id, product["name"]) if not lacks(each)]
                yield from (Use("get_product", {"product_id": each}) for each in known[:1])


def check_ids(uses: list[Use], messages: list[Json]) -> None:
    """Raise if an argument holds an id that the messages do not show."""
    shown = _shown(messages)
    for use in uses:
        for name, value in use.arguments.items():
            ids = [value] if name.endswith("_id") else value if name.endswith("_ids") else []
            if unseen := [each for each in ids if each.casefold() not in shown]:
                raise AssertionError(f"{use.operation} uses {unseen[0]}, which was not shown.")


def _shown(messages: list[Json]) -> str:
    said = [each for each in messages if each["role"] != "system"]
    return json.dumps(said, ensure_ascii=False).casefold()


def _given(use: Use) -> Json:
    return {"arguments": use.arguments} if use.arguments else {}
