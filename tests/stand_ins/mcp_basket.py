"""A server on the MCP SDK that keeps a basket for each session. As a script, it speaks stdio."""

import os
from collections import defaultdict

from mcp.server.mcpserver import Context, MCPServer


def basket_server():
    server, baskets = MCPServer("basket", log_level="WARNING"), defaultdict(list)

    def basket(context):
        request = context.request_context.request
        if request is None:  # over stdio, the process is the session
            return baskets[None]
        return baskets[request.headers.get("mcp-session-id") or request.query_params["session_id"]]

    @server.tool()
    def pick(fruit: str, context: Context) -> str:
        """Put a fruit into the basket."""
        basket(context).append(fruit)
        return "Picked."

    @server.tool()
    def look(context: Context) -> str:
        """Say what is in the basket."""
        return ", ".join(basket(context)) or "Empty."

    @server.tool()
    def weigh() -> list[dict[str, int | str]]:
        """Say what a piece of each fruit weighs."""
        return [{"fruit": "fig", "grams": 50}, {"fruit": "plum", "grams": 65}]

    @server.tool()
    def about() -> dict[str, int | str]:
        """Say who runs the shop."""
        return {"process": os.getpid(), "owner": os.environ.get("OWNER", "")}

    @server.tool()
    def order(fruit: str, boxes: int = 1) -> str:
        """Order boxes of a fruit."""
        return f"Ordered {boxes}."

    return server


if __name__ == "__main__":
    basket_server().run()
