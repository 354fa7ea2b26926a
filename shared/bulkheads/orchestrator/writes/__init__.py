"""Writes and jobs, from their proposal to their outcome, in a turn or after it."""
