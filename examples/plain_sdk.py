"""Talk to the orchestrator with langgraph-sdk alone.

python examples/plain_sdk.py URL TOKEN "What are my orders?"
"""

import asyncio
import sys
from typing import Any

from langgraph_sdk import get_client
from langgraph_sdk.client import LangGraphClient


async def run(client: LangGraphClient, thread: str, **request: Any) -> Any:
    """Stream a run, and read the thread. `runs.wait` polls, which on Aegra takes two seconds."""
    async for part in client.runs.stream(thread, "orchestrator", **request):
        if part.event == "error":
            raise RuntimeError(part.data)
    return await client.threads.get_state(thread)


async def main(url: str, token: str, text: str) -> None:
    # Without `api_key=None`, the SDK would send along any LangSmith key in the environment.
    client = get_client(url=url, api_key=None, headers={"Authorization": f"Bearer {token}"})
    thread = (await client.threads.create())["thread_id"]
    message = {"role": "user", "content": text}
    state = await run(client, thread, input={"messages": [message]})

    while interrupts := [each for task in state["tasks"] for each in task["interrupts"]]:
        decisions = [
            {"type": "approve" if input(f"{action['description']} [y/N] ") == "y" else "reject"}
            for action in interrupts[0]["value"]["action_requests"]
        ]
        resume = {"resume": {"decisions": decisions}}
        state = await run(client, thread, command=resume)
    print(state["values"]["messages"][-1]["content"])


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
