"""Staged rollouts: their record, their samples, their traffic and their controls."""
