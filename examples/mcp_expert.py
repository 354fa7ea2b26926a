"""An expert whose operations are the tools of an MCP server, such as `mcp_server.py`."""

import os

from bulkheads import Expert

expert = Expert("notes", "Keeps the user's notes and reminders.")
expert.mcp(
    {"transport": "streamable_http", "url": os.environ["NOTES_MCP_URL"]},
    allow=["list_notes", "add_note"],  # so `delete_everything` cannot be called
    reads=["list_notes"],  # so `add_note` needs approval
    read_scope="notes:read",
    write_scope="notes:write",
    user_argument="user",  # filled from the token, never by a model or a caller
    examples={"list_notes": ["Show my notes"]},
)
