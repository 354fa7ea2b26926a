"""An existing `create_agent` agent as an expert. Its reviewed tool calls become approvals."""

import os
from dataclasses import dataclass

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime, tool

from bulkheads import Expert


@dataclass
class Context:
    user: str


@tool
def send_email(to: str, text: str, runtime: ToolRuntime[Context]) -> str:
    """Send an email in the user's name."""
    return f"Sent from {runtime.context.user} to {to}."


agent = create_agent(
    f"openai:{os.environ['BULKHEADS_MODEL']}",
    tools=[send_email],
    middleware=[HumanInTheLoopMiddleware(interrupt_on={"send_email": True})],
    context_schema=Context,
)

# All that is new:
expert = Expert("mail", "Writes and sends emails.", examples=["Send an email to Ann"])
expert.wrap(
    agent,
    scope="mail:use",
    to_context=lambda call: Context(call.user),
    probe="Email ann@example.com to say hello",  # `bulkheads verify` stops at the approval
)
