"""From a message to tasks: with one model call, or offline."""
