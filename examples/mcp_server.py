"""Someone else's MCP server, for `mcp_expert.py`. It knows nothing of Bulkheads.

python examples/mcp_server.py PORT
"""

import sys
from collections import defaultdict

from mcp.server.fastmcp import FastMCP

server = FastMCP("notes", log_level="WARNING", stateless_http=True)
notes: dict[str, list[str]] = defaultdict(list)


@server.tool()
def list_notes(user: str) -> str:
    """List the user's notes."""
    return "\n".join(notes[user]) or "There are no notes."


@server.tool()
def add_note(user: str, text: str) -> str:
    """Add a note."""
    if not text.strip():
        raise ValueError("A note cannot be empty.")
    notes[user].append(text)
    return f"Added note {len(notes[user])}."


@server.tool()
def delete_everything() -> str:
    """Delete every user's notes."""
    notes.clear()
    return "Deleted."


if __name__ == "__main__":
    if sys.argv[1:]:
        server.settings.host, server.settings.port = "127.0.0.1", int(sys.argv[1])
    server.run("streamable-http" if sys.argv[1:] else "stdio")
