"""A service's chat model: behind its author's middleware, with every call counted."""
