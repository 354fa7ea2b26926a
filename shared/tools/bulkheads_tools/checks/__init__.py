"""Checks that people run on a fleet."""
