"""Ollama's own chat API, which its client always asks to stream."""

import json

from tests.unit.models.servers.base import INPUT, OUTPUT, THOUGHT, Server, halves


class Ollama(Server):
    model = "ollama:qwen3:8b"
    key_header = ("Authorization", None)
    stream_type = "application/x-ndjson"

    def options(self):
        return {"base_url": self.url}

    def error(self, status, message):
        return {"error": message}

    def check(self, path, request):
        self.require((path, request["model"]) == ("/api/chat", "qwen3:8b"), "model not found")
        for message in request["messages"]:
            self.require(isinstance(message.get("content", ""), str), "cannot unmarshal array")
            for call in message.get("tool_calls", []):
                self.require(isinstance(call["function"]["arguments"], dict), "cannot unmarshal")
        room = 4 * request.get("options", {}).get("num_ctx", 4096)  # in characters
        if len(json.dumps(request["messages"])) > room:
            if request.get("truncate", True) or request.get("shift", True):
                del request["messages"][:-1]
            else:
                self.require(False, "the input length exceeds the context length")

    def streamed(self, says, request):
        calls = [{"function": {"name": name, "arguments": args}} for name, args in says.calls]
        parts = [{"thinking": THOUGHT}, *({"content": each} for each in halves(says.text))]
        head = {"model": "qwen3:8b", "created_at": "2026-01-01T00:00:00Z", "done": False}
        lines = [
            head | {"message": {"role": "assistant", "content": ""} | part}
            for part in [*parts, *([{"tool_calls": calls}] if calls else []), {}]
        ]
        lines[-1] |= {"done": True, "done_reason": says.ending or "stop"}
        lines[-1] |= {"prompt_eval_count": INPUT, "eval_count": OUTPUT}
        return "".join(f"{json.dumps(line)}\n" for line in lines).encode()
