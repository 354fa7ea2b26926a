"""The kit that turns typed functions into a service."""
