"""Someone else's MCP server, for `mcp_expert.py`. It knows nothing of Bulkheads.

python examples/mcp_server.py PORT
"""

import sys
from collections import defaultdict

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("notes", log_level="WARNING")
notes: dict[str, list[str]] = defaultdict(list)


@server.tool()
def list_notes(user: str) -> str:
    """List the user's notes."""
    return "\n".join(notes[user]) or "There are no notes."


@server.tool()
def add_note(user: str, text: str) -> str:
    """Add a note."""
    if not text.strip():
        raise ToolError("A note cannot be empty.")
    notes[user].append(text)
    return f"Added note {len(notes[user])}."


@server.tool()
def delete_everything() -> str:
    """Delete every user's notes."""
    notes.clear()
    return "Deleted."


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run("stdio")
