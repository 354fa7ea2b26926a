"""Should you split at all, and what would it cost? Pure functions over plain values."""
