"""The ways in: the graph's input and output, the routes, and admission."""
