"""`python -m bulkheads`."""

from bulkheads_tools.cli import main

main()
