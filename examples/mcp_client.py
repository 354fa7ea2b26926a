"""An MCP client asks the orchestrator, which its server offers as one tool at `/mcp`.

python examples/mcp_client.py URL TOKEN "What are my orders?"
"""

import ast
import asyncio
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main(url: str, token: str, text: str) -> None:
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=120) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
    ):
        (tool,) = (await client.list_tools()).tools
        result = await client.call_tool(tool.name, {"messages": text})

    if result.is_error:
        sys.exit(result.content[0].text)
    output = ast.literal_eval(result.content[0].text)  # the server sends a repr, not JSON
    if interrupts := output.get("__interrupt__"):  # a call has no thread, so none can resume it
        for action in interrupts[0]["value"]["action_requests"]:
            print(f"Not done, as MCP cannot carry an approval: {action['description']}")
    else:
        print(output["messages"][-1]["content"])


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
