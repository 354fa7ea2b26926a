"""Anthropic's Messages API."""

import json
from hashlib import sha256

from tests.unit.models.servers.base import (
    INPUT,
    OUTPUT,
    SIGNATURE,
    THOUGHT,
    Server,
    events,
    halves,
)

_THINKING = {"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}


class Anthropic(Server):
    model = "anthropic:claude-sonnet-5-6"
    thinks = False

    def error(self, status, message, type="invalid_request_error"):
        return {"type": "error", "error": {"type": type, "message": message}}

    def check(self, path, request):
        self.require(path == "/v1/messages", "Not found")
        self.require("max_tokens" in request, "max_tokens: Field required")
        self.require("response_format" not in request, "Extra inputs are not permitted")
        self.require(json.dumps(request).count('"cache_control"') <= 4, "A maximum of 4 blocks")
        messages, waiting = request["messages"], set()
        self.require(
            messages[-1]["role"] == "user", "The conversation must end with a user message"
        )
        for message in messages:
            self.require(message["role"] in ("user", "assistant"), "Unexpected role")
            blocks = _blocks(message)
            self.require(blocks and all(b.get("text") != "" for b in blocks), "must be non-empty")
            answered = {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"}
            self.require(answered == waiting, "`tool_use` ids were found without `tool_result`")
            waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}
        if self.thinks and all(block["type"] == "tool_result" for block in _blocks(messages[-1])):
            self.require(
                _blocks(messages[-2])[0] == _THINKING,
                "Expected `thinking` or `redacted_thinking`, but found `tool_use`. When `thinking` "
                "is enabled, a final `assistant` message must start with a thinking block.",
            )

    def _message(self, says):
        content = [_THINKING] * self.thinks + [{"type": "text", "text": says.text}] * bool(
            says.text
        )
        for id, name, arguments in says.written_calls():
            content.append(
                {"type": "tool_use", "id": f"toolu_{id}", "name": name, "input": arguments}
            )
        usage = {"input_tokens": INPUT - 60, "cache_read_input_tokens": 60, "output_tokens": OUTPUT}
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude"}
        ending = says.ending or ("tool_use" if says.calls else "end_turn")
        return head | {"content": content, "stop_reason": ending, "usage": usage}

    def whole(self, says):
        message = self._message(says)
        for block in message["content"]:
            if "input" in block:
                block["input"] = json.loads(block["input"])
        return message

    def streamed(self, says, request):
        message = self._message(says)
        begun = {
            "content": [],
            "stop_reason": None,
            "usage": message["usage"] | {"output_tokens": 1},
        }
        sent = [{"type": "message_start", "message": message | begun}]
        for index, block in enumerate(message["content"]):
            blank, deltas = dict(block), []
            for key in [key for key in ("thinking", "signature", "text") if key in block]:
                blank[key] = ""
                parts = [block[key]] if key == "signature" else halves(block[key])
                deltas += [{"type": f"{key}_delta", key: part} for part in parts]
            for part in halves(block.get("input", "")):
                blank["input"] = {}
                deltas.append({"type": "input_json_delta", "partial_json": part})
            sent.append({"type": "content_block_start", "index": index, "content_block": blank})
            sent += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
            sent.append({"type": "content_block_stop", "index": index})
        ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        sent.append({"type": "message_delta", "delta": ending, "usage": message["usage"]})
        return events(*sent, {"type": "message_stop"}, named=True)


class BindingAnthropic(Anthropic):
    """It thinks unasked, and signs each thought over all that came before it."""

    def check(self, path, request):
        super().check(path, request)
        for at, message in enumerate(request["messages"]):
            self.require(
                all(b == _bound(request, at) for b in _blocks(message) if b["type"] == "thinking"),
                "Invalid `signature` in `thinking` block. It is bound to a different conversation.",
            )

    def _message(self, says):
        message, request = super()._message(says), self.requests[-1]
        return message | {"content": [_bound(request, None), *message["content"]]}


def _bound(request, at):
    before = [request.get("system"), request.get("tools"), request["messages"][:at]]
    return _THINKING | {"signature": SIGNATURE + sha256(json.dumps(before).encode()).hexdigest()}


class ThinkingAnthropic(Anthropic):
    model = "anthropic:claude-haiku-4-5"
    thinks = True

    def options(self):
        return super().options() | {"thinking": {"type": "enabled", "budget_tokens": 1024}}


def _blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
