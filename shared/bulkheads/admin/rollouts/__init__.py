"""The decisions of a staged rollout, as pure functions."""
