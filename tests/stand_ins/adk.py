"""An A2A server that sends the events which `to_a2a` of google-adk 2.17.1 was seen to send.

A step of its script is what its model does next. `made` has the arguments of each call it has run.
"""

import uuid
from contextlib import asynccontextmanager

from a2a import types
from a2a.helpers import get_data_parts, new_data_part, new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import TaskState
from starlette.applications import Starlette

CONFIRM = "adk_request_confirmation"
HINT = (
    "Please approve or reject the tool call {}() by responding with a FunctionResponse with an "
    "expected ToolConfirmation payload."
)
THOUGHT = types.Part(text="I could overcharge them.", metadata={"adk_thought": True})
LAST = {"adk_actions": {"skipSummarization": True}}


def function(kind, name, **fields):
    part = new_data_part({"id": uuid.uuid4().hex, "name": name} | fields)
    part.metadata["adk_type"] = f"function_{kind}"
    return part


async def work(task, *parts, metadata=None):
    message = task.new_agent_message(list(parts))
    await task.update_status(TaskState.TASK_STATE_WORKING, message, metadata=metadata)


async def finish(task, *parts, metadata=None):
    await work(task, *parts, metadata=metadata)
    await task.add_artifact(list(parts), last_chunk=True)
    await task.complete()


def says(text):
    return lambda task: finish(task, THOUGHT, types.Part(text=text))


def fails(task):
    return task.failed(task.new_agent_message([types.Part(text="Agent execution failed.")]))


def calls_last(name, args, response):
    async def step(task):
        await work(task, THOUGHT, types.Part(text="One moment."), function("call", name, args=args))
        await finish(task, function("response", name, response=response), metadata=LAST)

    return step


def asks(message):
    call = function("call", "adk_request_input", args={"message": message})
    return lambda task: task.requires_input(task.new_agent_message([THOUGHT, call]))


def confirms(*calls, **own):
    """Each call is a name and its arguments. `own` is a tool's own `hint` and `payload`."""

    async def step(task):
        made = [function("call", name, args=args) for name, args in calls]
        await work(task, THOUGHT, *made)
        asked = []
        for call in get_data_parts(made):
            about = {"hint": HINT.format(call["name"]), "confirmed": False} | own
            args = {"originalFunctionCall": call, "toolConfirmation": about}
            asked.append(function("call", CONFIRM, args=args))
            asked[-1].metadata["adk_is_long_running"] = True
        await work(task, *asked)
        error = {"error": "This tool call requires confirmation, please approve or reject."}
        await work(
            task, *(function("response", n, response=error) for n, _ in calls), metadata=LAST
        )
        await task.requires_input(task.new_agent_message(asked))

    return step


class Adk(AgentExecutor):
    def __init__(self):
        self.script()

    def script(self, *steps):
        self._steps, self.made, self.responses, self.cancelled = list(steps), [], [], []

    async def execute(self, context, queue):
        task = context.current_task or new_task_from_user_message(context.message)
        if not context.current_task:
            await queue.enqueue_event(task)
        messages = [*task.history, task.status.message]
        sent = [each for message in messages for each in get_data_parts(message.parts)]
        args = {each["id"]: each["args"] for each in sent if "args" in each}
        updater = TaskUpdater(queue, task.id, task.context_id)
        await updater.start_work()
        for part in context.message.parts:
            if dict(part.metadata.items()).get("adk_type") == "function_response":
                (given,) = get_data_parts([part])
                self.responses.append(given["response"])
                if given["name"] == CONFIRM and given["response"]["confirmed"]:
                    self.made.append(args[given["id"]]["originalFunctionCall"]["args"])
        await self._steps.pop(0)(updater)

    async def cancel(self, context, queue):
        self.cancelled.append(context.task_id)
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()

    def app(self):
        own = {"protocol_binding": "JSONRPC", "protocol_version": "1.0"}
        card = types.AgentCard(
            name="trains",
            supported_interfaces=[types.AgentInterface(url="http://127.0.0.1", **own)],
            capabilities=types.AgentCapabilities(streaming=True),
        )
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), card)
        routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")]

        @asynccontextmanager
        async def lifespan(_):
            yield
            await handler.aclose()  # a task that is left to the garbage collector can deadlock it

        return Starlette(routes=routes, lifespan=lifespan)
