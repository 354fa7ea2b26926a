"""What operators use: rollouts, the ledger, metrics and the console."""
