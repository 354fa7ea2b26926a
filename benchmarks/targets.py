"""Markdown tables and verdicts, ready to paste into the docs."""

from collections.abc import Iterable, Sequence


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print()
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def at_most(what: str, value: float, most: float, unit: str = "×") -> bool:
    return verdict(f"{what}: {value:.3g}{unit}, at most {most:g}{unit}", value <= most)


def verdict(claim: str, holds: bool) -> bool:
    print(f"{'met   ' if holds else 'MISSED'} {claim}", flush=True)
    return holds
