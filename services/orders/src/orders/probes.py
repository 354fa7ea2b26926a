"""How `bulkheads verify` reaches each write's `confirm`. It approves nothing.

They use the sample customer `robin`, whose orders the tour leaves alone. In a shop with your own
data, name a spare account that has a pending order and a delivered one.
"""

from typing import Any


def _probe(**arguments: Any) -> Any:
    return {"user": "robin", "arguments": arguments}


_PENDING, _DELIVERED = "#W2000001", "#W2000002"
_CARD, _GIFT_CARD = "credit_card_2000002", "gift_card_2000001"
_ADDRESS = {
    "address1": "1 Main St",
    "city": "Reno",
    "state": "NV",
    "country": "USA",
    "zip": "89501",
}

CANCEL_ORDER = _probe(order_id=_PENDING, reason="no longer needed")
RETURN_ITEMS = _probe(order_id=_DELIVERED, item_ids=["2000000402"], payment_method_id=_GIFT_CARD)
EXCHANGE_ITEMS = _probe(
    order_id=_DELIVERED,
    item_ids=["2000000402"],
    new_item_ids=["2000000403"],
    payment_method_id=_CARD,
)
CHANGE_ITEMS = _probe(
    order_id=_PENDING, item_ids=["2000000602"], new_item_ids=["2000000603"], payment_method_id=_CARD
)
CHANGE_ORDER_ADDRESS = _probe(order_id=_PENDING, **_ADDRESS)
CHANGE_PAYMENT = _probe(order_id=_PENDING, payment_method_id=_GIFT_CARD)
CHANGE_DEFAULT_ADDRESS = _probe(**_ADDRESS)
GOODWILL_CREDIT = _probe(order_id=_DELIVERED, dollars=25, reason="late")
