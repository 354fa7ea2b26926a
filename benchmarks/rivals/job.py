"""The job that both sides are given. ADK's environment imports it too, so it needs no library."""

import itertools
from dataclasses import dataclass

DESCRIPTIONS = {
    "shipping": "Tracks parcels and pickups, and holds parcels. Not for payments or faults.",
    "billing": "Explains invoices and payments. Not for deliveries or faults.",
    "support": "Follows tickets and repairs. Not for deliveries or payments.",
}
RECORDS = {
    "shipping": ["parcel", "pickup"],
    "billing": ["invoice", "payment"],
    "support": ["ticket", "repair"],
}
"""Each has a read. The seventh tool is the write."""
WRITER, WRITE = "shipping", "hold_parcel"

_NUMBERS = itertools.count(1000)


def state_of(record: str, record_id: str) -> str:
    return f"The {record} {record_id} is in progress, and is expected to be closed by 18 June."


def held(record_id: str) -> str:
    return f"The parcel {record_id} is held at the depot."


@dataclass(frozen=True)
class Need:
    """One thing that a request asks for: one call of one tool."""

    expert: str
    tool: str
    record_id: str

    @property
    def words(self) -> str:
        return f"Use {self.tool} at {self.expert} for {self.record_id}."

    @property
    def answer(self) -> str:
        if self.tool == WRITE:
            return held(self.record_id)
        return state_of(self.tool.removeprefix("get_"), self.record_id)


_READS = [(expert, f"get_{records[0]}") for expert, records in RECORDS.items()]
CELLS = {"one expert": _READS[:1], "three": _READS, "an approved write": [(WRITER, WRITE)]}


def new_request(cell: str) -> list[Need]:
    """No two requests name the same record, so no cache can answer one."""
    return [Need(expert, tool, f"R-{next(_NUMBERS)}") for expert, tool in CELLS[cell]]
