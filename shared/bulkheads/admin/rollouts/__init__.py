"""Staged rollouts: their record, their samples, their verdict, their traffic and their controls."""
