"""Should you split at all, and what would it cost? All but reading an agent is pure."""
