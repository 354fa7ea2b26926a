"""A conversation through the LangGraph API, in plain langgraph-sdk."""

from bulkheads.errors import BulkheadsError
from bulkheads_tools.conversation import Conversation

_OUTPUT_KEYS = ("messages", "results", "active_expert", "planner", "trace", "cost")


class SdkChat(Conversation):
    """It has the methods of the command's client, and `messages` are the whole thread's."""

    async def say(self, text, **more):
        message = {"role": "user", "content": text}
        return await self._on_thread(input={"messages": [message], **more})

    async def send(self, *tasks, **more):
        return await self._on_thread(input={"tasks": list(tasks), **more})

    async def decide(self, *decisions):
        answer = {"decisions": [{"type": d} if isinstance(d, str) else d for d in decisions]}
        # By its id, an answer can meet only the interrupt that it was meant for.
        resume = {self._interrupt: answer} if self._interrupt else answer
        return await self._on_thread(command={"resume": resume})

    async def news(self):
        return await self._on_thread(input={"news": True})

    async def _on_thread(self, **request):
        async with self._explained():
            await self.client.threads.create(thread_id=self.thread, if_exists="do_nothing")
            self.streamed = ""
            made = []  # from a header, since a stream can miss events
            async for part in self.client.runs.stream(
                self.thread,
                "orchestrator",
                stream_mode=["custom", "messages-tuple"] if self._on_text else "custom",
                on_disconnect="cancel",
                on_run_created=made.append,
                **request,
            ):
                if part.event == "error":
                    raise BulkheadsError(f"The orchestrator failed: {part.data}. See its log.")
                if part.event == "custom":
                    self._take_result(part.data["result"])
                elif part.event == "messages" and _is_piece(part.data[0]):
                    self._take_text(part.data[0]["content"])
            run = made[0]["run_id"]
            # On `langgraph dev`, joining a run that has ended takes half a second.
            if (await self.client.runs.get(self.thread, run))["status"] in ("pending", "running"):
                await self.client.runs.join(self.thread, run)
            # Joining an interrupted run gives only the interrupt, so the rest is read afterwards.
            state = await self.client.threads.get_state(self.thread)
        interrupts = [each for task in state["tasks"] for each in task["interrupts"]]
        return self._output({key: state["values"].get(key) for key in _OUTPUT_KEYS}, interrupts)


def _is_piece(chunk):
    return chunk["type"] == "AIMessageChunk" and chunk.get("chunk_position") != "last"
