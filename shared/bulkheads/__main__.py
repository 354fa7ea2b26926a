"""`python -m bulkheads`."""

from bulkheads.cli import main

main()
