"""The decisions of a turn, as pure functions."""
