"""A conversation: its events, their store, the fold, and what each reader is shown."""
