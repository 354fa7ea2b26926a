"""Which column holds what: in a table of the shop's own making, and in Shopify's export."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

# Each field's headings, the likeliest first. Case, spaces and punctuation do not count.
PLAIN = {
    "order_id": ["order id", "order number", "order no", "order", "订单号"],
    "customer": ["customer id", "user id", "customer", "user", "客户"],
    "email": ["email", "customer email"],
    "customer_name": ["customer name"],
    "status": ["status", "order status", "状态"],
    "ordered_at": ["ordered at", "order date", "created at", "date", "日期"],
    "product": ["product name", "product", "item name", "item", "name", "商品"],
    "product_id": ["product id"],
    "item_id": ["item id", "sku", "variant id"],
    "variant": ["variant", "options"],
    "quantity": ["quantity", "qty", "数量"],
    "price": ["unit price", "item price", "price", "单价"],
    "currency": ["currency"],
    "paid": ["paid", "order total"],
    "refunded": ["refunded"],
    "payment_method": ["payment method id", "payment method"],
    "address1": ["address1", "address line 1", "address", "street"],
    "address2": ["address2", "address line 2"],
    "city": ["city"],
    "state": ["state", "province"],
    "country": ["country"],
    "zip": ["zip", "zip code", "postcode", "postal code"],
}
SHOPIFY = {
    "order_id": ["name"],
    "email": ["email"],
    "customer_name": ["billing name", "shipping name"],
    "status": ["fulfillment status"],
    "financial_status": ["financial status"],
    "cancelled_at": ["cancelled at"],
    "ordered_at": ["created at"],
    "product": ["lineitem name"],
    "item_id": ["lineitem sku"],
    "quantity": ["lineitem quantity"],
    "price": ["lineitem price"],
    "currency": ["currency"],
    "paid": ["total"],
    "refunded": ["refunded amount"],
    "payment_method": ["payment method"],
    "address1": ["shipping address1", "shipping street"],
    "address2": ["shipping address2"],
    "city": ["shipping city"],
    "state": ["shipping province", "billing province"],
    "country": ["shipping country"],
    "zip": ["shipping zip"],
}
_REQUIRED = ("order_id", "status", "product", "price")


def is_shopify(header: Sequence[str]) -> bool:
    return "lineitemname" in map(_bare, header)


def find(header: Sequence[str], chosen: Mapping[str, str]) -> dict[str, int]:
    """Each field's column. `chosen` gives a field a heading of the user's own."""
    headings = [_bare(heading) for heading in header]
    taken = set(map(_bare, chosen.values()))
    layout = {
        field: [name for name in map(_bare, names) if name not in taken]
        for field, names in (SHOPIFY if is_shopify(header) else PLAIN).items()
    } | {field: [_bare(name)] for field, name in chosen.items()}
    return {
        field: headings.index(present[0])
        for field, names in layout.items()
        if (present := [name for name in names if name in headings])
    }


def missing(found: Mapping[str, int], chosen: Mapping[str, str]) -> list[str]:
    owner = [] if "email" in found else ["customer"]
    return [field for field in dict.fromkeys([*_REQUIRED, *owner, *chosen]) if field not in found]


def repeated(header: Sequence[str], found: Mapping[str, int]) -> list[str]:
    headings = [_bare(heading) for heading in header]
    return [header[at] for at in found.values() if headings.count(headings[at]) > 1]


def _bare(heading: str) -> str:
    """'Unit Price (USD)' is 'unitprice'."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())
