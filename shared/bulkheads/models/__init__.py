"""The chat model from settings, with every call counted."""
