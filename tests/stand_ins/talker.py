"""A test expert that shows a tracer its marker in each way that it can.

It is named after its package. A marker names the expert and the way, as `payroll-job-7731` does.
"""

import asyncio

from langchain_core.runnables import RunnableLambda
from langsmith import traceable

from bulkheads import Call, Expert, NeedsInput

NAME = __name__.partition(".")[0]
expert = Expert(NAME, f"Works at the {NAME} counter of a test.", prompt=f"You are {NAME}.")


def marker(way):
    return f"{NAME}-{way}-7731"


chain = RunnableLambda(marker)


@expert.lifespan
async def start():
    yield await chain.ainvoke("lifespan")


@expert.background
async def upkeep(database):
    await chain.ainvoke("background")


@expert.read(scope="use")
async def look_up(call: Call, way: str) -> str:
    """Answer from a LangChain runnable."""
    return await chain.ainvoke(way)


@expert.read(scope="use")
def decorated(call: Call) -> str:
    """Answer from a function that LangSmith wraps."""
    return traceable(marker)("decorated")


@expert.read(scope="use")
async def threaded(call: Call) -> str:
    """Answer from a thread that inherits no context."""
    return await asyncio.get_running_loop().run_in_executor(None, chain.invoke, "thread")


@expert.read(scope="use")
async def crash(call: Call) -> str:
    """Break inside a runnable."""

    def fail(way):
        raise RuntimeError(marker(way))

    return await RunnableLambda(fail).ainvoke("error")


@expert.read(scope="use", job=True)
async def slow(call: Call) -> str:
    """Answer later."""
    return await chain.ainvoke("job")


@expert.read(scope="use")
async def question(call: Call) -> str:
    """Ask the user."""
    raise NeedsInput(await chain.ainvoke("question"))


@expert.write(scope="use")
async def change(call: Call) -> str:
    """Propose, and then write."""
    await call.confirm(await chain.ainvoke("effect"))
    return await chain.ainvoke("write")
