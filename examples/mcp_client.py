"""An MCP client asks the orchestrator, which its server offers as one tool at `/mcp`.

python examples/mcp_client.py URL TOKEN "What are my orders?"
"""

import ast
import asyncio
import sys

import httpx
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client


async def main(url: str, token: str, text: str) -> None:
    async with (
        httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=120) as http,
        streamable_http_client(f"{url}/mcp", http_client=http) as (read, write, _),
        ClientSession(read, write) as session,
    ):
        await session.initialize()
        (tool,) = (await session.list_tools()).tools
        result = await session.call_tool(tool.name, {"messages": text})

    if result.isError:
        sys.exit(result.content[0].text)
    output = ast.literal_eval(result.content[0].text)  # the server sends a repr, not JSON
    if interrupts := output.get("__interrupt__"):  # a call has no thread, so none can resume it
        for action in interrupts[0]["value"]["action_requests"]:
            print(f"Not done, as MCP cannot carry an approval: {action['description']}")
    else:
        print(output["messages"][-1]["content"])


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
