"""From an expert's proposal, through a person's decision, to a write that happens once."""
