"""What people run: the `bulkheads` command and its checks. No service imports any of it."""
