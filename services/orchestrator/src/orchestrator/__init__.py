"""The assistant that users talk to. It plans a request, and sends its tasks to the experts."""
