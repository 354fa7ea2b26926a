"""What each reader is shown of a conversation. Only these modules read an event's audience."""
