"""Following a sealed expert's marker through a running orchestrator. No model is called."""

import uuid
from typing import Any

from bulkheads.contract.task import MARKER_PROBE
from bulkheads.fleet.sdk import connect
from bulkheads.manifest import Manifest
from bulkheads.settings import ORCHESTRATOR
from bulkheads_tools.checks.verify.credentials import Credentials
from bulkheads_tools.checks.verify.server import own_thread
from bulkheads_tools.checks.verify.target import Breach, NothingToTry, Target, Unchecked

_NOTHING = "bulkheads_probe"
"""No expert has this operation, so nothing runs. The trace still shows what was sent."""


async def follow_marker(
    name: str, url: str | None, manifests: dict[str, Manifest], credentials: Credentials
) -> str:
    if name not in manifests or not manifests[name].sealed:
        raise NothingToTry("It is not a sealed expert.")
    if url is None:
        raise Unchecked("It needs the orchestrator's address.")
    owner, stranger = credentials.users()
    async with connect(url) as client:
        target = Target(ORCHESTRATOR, client.http.client, [], owner, stranger, {}, {})
        async with own_thread(target) as thread:
            marker, shown = await _through_experts(target, thread, name, manifests)
            await _to_planner(target, thread, [], marker, "in the next turn")
        async with own_thread(target) as thread:
            history = [{"role": "user", "content": "probe"}, {"role": "ai", "content": shown}]
            await _to_planner(target, thread, history, marker, "from a history that was sent back")
    others = "no other expert or the planner's transcript"
    return f"Its marker reached the user and `shares_with`, and {others}."


async def _through_experts(
    target: Target, thread: str, name: str, manifests: dict[str, Manifest]
) -> tuple[str, str]:
    """Return the marker, and the message in which the user read it."""
    others = [each for each in manifests if each != name]
    tasks: list[dict[str, Any]] = [{"id": "source", "expert": name, "operation": MARKER_PROBE}]
    tasks += [{"expert": each, "operation": _NOTHING, "after": ["source"]} for each in others]
    output = await _run(target, thread, {"tasks": tasks})
    source, shown = output["results"][0], output["messages"][-1]["content"]
    if source["status"] != "ok" or (marker := source["data"]["marker"]) not in shown:
        raise Unchecked(f"{name} gave no marker. It said: {source['answer'][:200]}")
    sent = {span["expert"]: span["task"] for span in output["trace"]["spans"] if span["task"]}
    for other in others:
        may_read = other in manifests[name].shares_with
        if other not in sent or (may_read and marker not in str(sent[other])):
            raise Unchecked(f"The trace shows no task with its result for {other}.")
        if marker in str(sent[other]) and not (may_read and manifests[other].sealed):
            raise Breach(f"Its answer was sent to {other}.")
    return marker, shown


async def _to_planner(
    target: Target, thread: str, history: list[dict[str, str]], marker: str, how: str
) -> None:
    """Start a turn, and look into the transcript."""
    nothing = [{"expert": f"probe_{uuid.uuid4().hex}", "operation": _NOTHING}]
    await _run(target, thread, {"messages": history, "tasks": nothing})
    transcript = await target.ask(target.owner, "GET", f"/conversations/{thread}/transcript")
    if marker in str(transcript):
        raise Breach(f"Its answer reached the planner's transcript {how}.")


async def _run(target: Target, thread: str, given: dict[str, Any]) -> Any:
    run = {"assistant_id": ORCHESTRATOR, "input": given}
    return await target.ask(target.owner, "POST", f"/threads/{thread}/runs/wait", run)
