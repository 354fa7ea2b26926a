"""Staged rollouts: their record, their traffic, what is learnt from it, and their controls."""
