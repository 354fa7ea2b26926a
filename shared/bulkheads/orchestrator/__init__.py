"""Plans a request, sends its tasks to the experts, and answers. It knows no expert by name."""
