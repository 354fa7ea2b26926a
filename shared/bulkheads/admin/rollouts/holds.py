"""Which operations stay on the stable revision, whatever the stage says."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from bulkheads.admin.rollouts.record import INSTRUCTIONS, Rollout
from bulkheads.admin.rollouts.tables import Difference


@dataclass(frozen=True)
class Holds:
    uncompared: set[str]
    """Those that the two revisions have never both answered."""
    differing: set[str]
    """Those with a difference that waits for an operator, or is still being looked into."""

    def __contains__(self, operation: str) -> bool:
        return operation in self.uncompared or operation in self.differing


def holds_of(rollout: Rollout, compared: Collection[str], met: Mapping[str, Difference]) -> Holds:
    differing = {
        kind.partition(": ")[0]
        for kind, found in met.items()
        if (found.is_real or found.is_open) and kind not in rollout.accepted
    }
    if differing:  # a task in words may be answered by any operation
        differing.add(INSTRUCTIONS)
    comparable = {*rollout.operations, INSTRUCTIONS} - set(rollout.uncopied_operations)
    return Holds(comparable - set(compared), differing)
