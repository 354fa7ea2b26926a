"""Talk to the orchestrator with langgraph-sdk alone.

python examples/plain_sdk.py URL TOKEN "What are my orders?"
"""

import asyncio
import sys

from langgraph_sdk import get_client


async def main(url: str, token: str, text: str) -> None:
    # Without `api_key=None`, the SDK would send along any LangSmith key in the environment.
    client = get_client(url=url, api_key=None, headers={"Authorization": f"Bearer {token}"})
    thread = (await client.threads.create())["thread_id"]
    message = {"role": "user", "content": text}
    output = await client.runs.wait(thread, "orchestrator", input={"messages": [message]})

    while interrupts := output.get("__interrupt__"):
        decisions = [
            {"type": "approve" if input(f"{action['description']} [y/N] ") == "y" else "reject"}
            for action in interrupts[0]["value"]["action_requests"]
        ]
        resume = {"resume": {"decisions": decisions}}
        output = await client.runs.wait(thread, "orchestrator", command=resume)
    print(output["messages"][-1]["content"])


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
