"""`bulkheads doctor`."""
