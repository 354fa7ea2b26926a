"""A whole shop in one JSON file: `products`, `users` and `orders`."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidateAs, ValidationError

from bulkheads import read_text
from orders.importing import spelling
from orders.importing.shop import Row, Shop, broken, clean
from orders.money import to_cents
from orders.tables import Status, order_key

T = TypeVar("T")
R = TypeVar("R", bound=BaseModel)

Many = Annotated[list[T], BeforeValidator(lambda v: list(v.values()) if type(v) is dict else v)]
Word = Annotated[T, BeforeValidator(lambda value: str(value).strip().lower())]
Text = Annotated[str, BeforeValidator(lambda v: "" if v is None else v), AfterValidator(clean)]
Id = Annotated[str, AfterValidator(clean), Field(min_length=1)]
Cents = Annotated[int, ValidateAs(Decimal, to_cents)]


class Record(BaseModel, coerce_numbers_to_str=True):
    pass


class Address(Record):
    address1: Text
    address2: Text = ""
    city: Text
    state: Text = ""
    country: Text = ""
    zip: Text = ""


class Variant(Record):
    item_id: Id
    options: dict[Text, Text] = {}
    price_cents: Cents = Field(alias="price")
    available: bool


class Product(Record):
    product_id: Id
    name: Id
    variants: Many[Variant]


class Method(Record):
    id: Id
    source: Word[Id]
    brand: Text = ""
    last_four: Text = ""
    balance: Cents | None = None

    def model_post_init(self, context: Any) -> None:
        if (self.source == "gift_card") != (self.balance is not None):
            raise ValueError("A gift_card needs a balance, and no other source may have one")


class User(Record):
    user_id: Id
    name: dict[str, Text] = {}
    email: Text = ""
    address: Address
    payment_methods: Many[Method]


class Item(Record):
    item_id: Id
    product_id: Id
    name: Id
    options: dict[Text, Text] = {}
    price_cents: Cents = Field(alias="price")


class Payment(Record):
    transaction_type: Word[Literal["payment", "refund"]]
    amount: Cents
    payment_method_id: Id


class Fulfillment(Record):
    tracking_id: list[Id] = []


class Order(Record):
    order_id: Id
    user_id: Id
    status: Word[Status]
    ordered_at: Text = ""
    address: Address
    items: Annotated[list[Item], Field(min_length=1)]
    payment_history: list[Payment]
    fulfillments: list[Fulfillment] = []
    cancel_reason: Id | None = None
    return_items: list[Id] | None = None
    return_payment_method_id: Id | None = None
    exchange_items: list[Id] | None = None
    exchange_new_items: list[Id] | None = None
    exchange_payment_method_id: Id | None = None
    exchange_price_difference: Annotated[Decimal, Field(gt=-(10**12), lt=10**12)] | None = None


def read_json(path: Path, options: Mapping[str, str]) -> Shop:
    if unknown := options.keys() - {"dates", "encoding", "shop_currency"}:
        raise broken(path, f"as JSON: it takes no --option {min(unknown)}")
    try:
        document = json.loads(read_text(path, options.get("encoding")), object_pairs_hook=_unique)
    except (ValueError, RecursionError) as error:
        raise broken(path, f"not valid JSON: {error}") from None
    shop, faults = Shop([], [], [], []), list[str]()
    for product in _records(Product, document, "products", faults):
        named = product.model_dump(exclude={"variants"})
        for variant in map(Variant.model_dump, product.variants):
            shop.variants.append({"id": variant.pop("item_id"), **named, **variant})
    for user in _records(User, document, "users", faults):
        name = f"{user.name.get('first_name', '')} {user.name.get('last_name', '')}".strip()
        contact = user.model_dump(include={"email", "address"})
        shop.customers.append({"id": user.user_id, "name": name, **contact})
        for method in user.payment_methods:
            details = method.model_dump(exclude={"id", "balance"}, exclude_defaults=True)
            row: Row = {"user_id": user.user_id, "id": method.id, "details": details}
            shop.methods.append(row | {"balance_cents": method.balance})
    shop.orders = list(map(_order_row, _records(Order, document, "orders", faults)))
    day = spelling.dates((row["ordered_at"] for row in shop.orders), options.get("dates"))
    for row in shop.orders:
        try:
            row["ordered_at"] = day(row["ordered_at"]) if row["ordered_at"] else None
        except ValueError as error:
            faults.append(f"orders record {row['order_id']}: ordered_at: {error}")
    if faults := faults or list(_contradictions(shop)):
        raise broken(path, *faults)
    return shop


def _order_row(order: Order) -> Row:
    given = order.model_dump(exclude_none=True, exclude={"payment_history", "fulfillments"})
    own = ("order_id", "user_id", "status", "ordered_at", "address", "items")
    row = {"key": order_key(order.order_id), **{name: given.pop(name) for name in own}}
    if "exchange_price_difference" in given:
        given["exchange_cents"] = round(given.pop("exchange_price_difference") * 100)
    request = given or {}  # an emptied dict would keep its memory
    signs = {"payment": 1, "refund": -1}
    payments = [
        {"method_id": each.payment_method_id, "cents": signs[each.transaction_type] * each.amount}
        for each in order.payment_history
    ]
    tracking_ids = [each for sent in order.fulfillments for each in sent.tracking_id]
    return row | {
        "payments": payments,
        "tracking_ids": tracking_ids,
        "request": request,
    }


def _unique(pairs: list[tuple[str, Any]]) -> Row:
    """The parser alone would keep the last of two records with one id, and say nothing."""
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError(f"{_repeated(name for name, _ in pairs)[0]!r} appears twice in one object")
    return found


def _records(model: type[R], document: Any, section: str, faults: list[str]) -> Iterator[R]:
    """Records come as a list, or as an object by id."""
    records = document.pop(section, None) if isinstance(document, dict) else None
    if not isinstance(records, dict | list):
        faults.append(f"top level: no {section!r}. A shop has products, users and orders")
        return
    for name, record in records.items() if isinstance(records, dict) else enumerate(records, 1):
        try:
            yield model.model_validate(record)
        except ValidationError as error:
            for fault in error.errors():  # named without their values, which may be personal
                field = ".".join(str(part)[:60] for part in fault["loc"])
                why = fault["msg"].removeprefix("Value error, ")
                faults.append(": ".join(filter(None, [f"{section} record {name}", field, why])))


def _contradictions(shop: Shop) -> Iterator[str]:
    ids = [f"item {row['id']}" for row in shop.variants]
    ids += [f"user {row['id']}" for row in shop.customers]
    ids += [f"payment method {row['id']} of {row['user_id']}" for row in shop.methods]
    ids += [f"order {row['key']}" for row in shop.orders]
    yield from (f"{name}: it appears twice" for name in _repeated(ids))
    users = {row["id"] for row in shop.customers}
    for row in shop.orders:
        if row["user_id"] not in users:
            yield f"orders record {row['order_id']}: {row['user_id']} is not among the users"


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
