"""Each user's share of the orchestrator: of its workers, its time and a minute's requests."""
