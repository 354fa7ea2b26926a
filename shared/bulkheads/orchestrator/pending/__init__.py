"""Work that outlives its turn: a job, a write that waits for an approver, or one in doubt."""
