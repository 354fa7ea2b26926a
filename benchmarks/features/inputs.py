"""A made-up shop of any size. The same seed gives the same one."""

import csv
import random
from dataclasses import dataclass
from pathlib import Path

CUSTOMERS = 100
ORDERS_EACH, ITEMS, PRODUCTS, ARTICLES, FILE_BYTES, TURNS = 10, 3, 100, 10, 200_000, 10
"""The usual sizes. `ITEMS` is of each customer's first order, and the others have one to three."""

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_TOPICS = ["Delivery", "Returns", "Warranty", "Cleaning", "Assembly", "Spare parts", "Recycling"]
_SENTENCES = [
    "Most questions about the {name} are answered within {n} days.",
    "The {name} weighs {n} kilograms and comes in one box.",
    "Keep the receipt of your {name} for {n} months.",
    "A fee of {n} dollars applies if we collect the {name} from your home.",
    "Our workshop can look at the {name} in about {n} hours.",
    "Do not leave the {name} outside for more than {n} weeks.",
]


@dataclass(frozen=True)
class Order:
    id: str
    customer: str
    products: list[int]


def made_name(chance: random.Random) -> str:
    return "".join(chance.choices(_SYLLABLES, k=4)).title()


def write_orders(path: Path, scale: int, chance: random.Random) -> dict[str, list[Order]]:
    """Write a table of new customers' delivered orders, and return those by customer."""
    catalogue, found = range(PRODUCTS * scale), {}
    for _ in range(CUSTOMERS):
        customer = f"{made_name(chance).lower()}{chance.randrange(1000)}"
        sizes = [ITEMS * scale, *(chance.randint(1, 3) for _ in range(ORDERS_EACH * scale - 1))]
        found[customer] = [
            Order(f"#W{chance.randrange(10**11, 10**12)}", customer, chance.sample(catalogue, size))
            for size in sizes
        ]
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(
            ["order_id", "customer", "status", "ordered_at", "item_id", "product", "price"]
        )
        for order in (order for orders in found.values() for order in orders):
            day = f"2026-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
            table.writerows(
                [order.id, order.customer, "delivered", day, f"i{n}", f"Product {n}", 40 + n % 90]
                for n in order.products
            )
    return found


def write_articles(folder: Path, scale: int, chance: random.Random) -> list[str]:
    """Write an article on each of some new products, as `NAME.md`, and return their names."""
    folder.mkdir()
    names = [made_name(chance) for _ in range(ARTICLES * scale)]
    for name in names:
        blocks = [f"# {name}"]
        for topic in chance.sample(_TOPICS, 4):
            sentences = chance.sample(_SENTENCES, 3)
            text = " ".join(each.format(name=name, n=chance.randint(2, 60)) for each in sentences)
            blocks += [f"## {topic}", text]
        (folder / f"{name}.md").write_text("\n\n".join(blocks))
    return names
