"""The one word by which the ledger says how a turn ended."""

FAULTS = ("abandoned", "unknown", "failed", "timeout", "unavailable")
"""A search for `failed` finds all of these."""
WORST_FIRST = (
    *FAULTS,
    *("needs_approval", "needs_input", "denied", "refused", "pending", "rejected", "skipped", "ok"),
)
