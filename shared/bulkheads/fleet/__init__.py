"""Calling services. The only code that opens SDK clients."""
