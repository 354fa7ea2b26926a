"""Sending an expert what only the library sets: a shadow copy, or a field of the envelope."""

from bulkheads.expert.execute import execute


async def send_with(expert, task, *, shadow=False, approval=None, **envelope):
    """`expert` is an `ExpertHarness`."""
    packed = task.model_dump(mode="json") | envelope
    return await execute(expert._service, packed, expert._caller(shadow=shadow, approval=approval))
