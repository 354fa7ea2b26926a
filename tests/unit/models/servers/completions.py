"""OpenAI's Chat Completions, and the servers that are compatible with it up to a point."""

import json
from itertools import pairwise

from tests.unit.models.servers.base import (
    INPUT,
    KEY,
    OUTPUT,
    SIGNATURE,
    THOUGHT,
    Server,
    arrays,
    events,
    halves,
)

_HEAD = {"id": "chatcmpl-1", "created": 1, "model": "model"}


class OpenAI(Server):
    model = "chat-model"
    path = "/chat/completions"
    completion_tokens = OUTPUT

    def error(self, status, message, code=None):
        return {"error": {"message": message, "type": "invalid_request_error", "code": code}}

    def check(self, path, request):
        self.require(path == self.path, f"Invalid URL (POST {path})")
        self.require(request.get("stream") or "stream_options" not in request, "stream_options")
        self.require(request.get("tools") != [], "[] is too short - 'tools'")
        for mark in ("cache_control", "prompt_cache_breakpoint"):
            self.require(mark not in json.dumps(request), f"Unknown parameter: {mark}")
        self.require(all("items" in each for each in arrays(request)), "array schema missing items")
        ids = [call["id"] for each in request["messages"] for call in each.get("tool_calls", [])]
        self.require(all(ids), "Invalid type for 'tool_calls.id': expected a string")
        self.require(len(set(ids)) == len(ids), "Duplicate value for 'tool_call_id'")
        waiting = set()
        for message in request["messages"]:
            if message["role"] == "tool":
                self.require(message["tool_call_id"] in waiting, "'tool' must respond to a call")
                waiting.remove(message["tool_call_id"])
                continue
            self.require(not waiting, "'tool_calls' must be followed by tool messages")
            waiting = {call["id"] for call in message.get("tool_calls", [])}
            if isinstance(blocks := message["content"], list):
                kinds = {isinstance(block, dict) and block["type"] for block in blocks}
                self.require(kinds <= {"text", "image_url", "file"}, "Invalid type for 'content'")
        self.require(not waiting, "'tool_calls' must be followed by tool messages")
        self.check_more(request, [each for each in request["messages"] if each["role"] != "system"])

    def check_more(self, request, turns):
        pass

    def message(self, says):
        calls = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id, name, arguments in says.written_calls()
        ]
        message = {"role": "assistant", "content": says.text or None}
        return message | ({"tool_calls": calls} if calls else {})

    def usage(self):
        counts = {"prompt_tokens": INPUT, "completion_tokens": self.completion_tokens}
        return counts | {"total_tokens": INPUT + OUTPUT}

    def whole(self, says):
        choice = {"index": 0, "message": self.message(says), "finish_reason": _ending(says)}
        return _HEAD | {"object": "chat.completion", "choices": [choice], "usage": self.usage()}

    def streamed(self, says, request):
        message = self.message(says)
        calls = message.pop("tool_calls", [])
        deltas = [message | {"content": ""}, *({"content": part} for part in halves(says.text))]
        for index, call in enumerate(calls):
            parts = halves(call["function"]["arguments"])
            call["function"]["arguments"] = ""
            pieces = [call, *({"function": {"arguments": part}} for part in parts)]
            deltas += [{"tool_calls": [{"index": index} | piece]} for piece in pieces]
        chunks = [*map(chunk, deltas), chunk({}, _ending(says))]
        if request.get("stream_options", {}).get("include_usage"):
            chunks.append(chunk({}) | {"choices": [], "usage": self.usage()})
        return events(*chunks) + b"data: [DONE]\n\n"


def chunk(delta, ending=None):
    choice = {"index": 0, "delta": delta, "finish_reason": ending}
    return _HEAD | {"object": "chat.completion.chunk", "choices": [choice]}


def _ending(says):
    return says.ending or ("tool_calls" if says.calls else "stop")


class Azure(OpenAI):
    model = "azure_openai:mine"
    path = "/openai/deployments/mine/chat/completions?api-version=2024-10-21"
    key_header = ("api-key", KEY)

    def options(self):
        return {"azure_endpoint": self.url, "api_key": KEY, "api_version": "2024-10-21"}


class DeepSeek(OpenAI):
    lacks = ("calls_without_reasoning",)

    def message(self, says):
        return super().message(says) | {"reasoning_content": THOUGHT}

    def check_more(self, request, turns):
        self.require(
            all("reasoning_content" in each for each in turns if each.get("tool_calls")),
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
        )


class GeminiCompatible(OpenAI):
    lacks = ("calls_without_reasoning",)
    completion_tokens = 5

    def error(self, status, message):
        return [{"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}]

    def message(self, says):
        message = super().message(says)
        for call in message.get("tool_calls", [])[:1]:
            call["extra_content"] = {"google": {"thought_signature": SIGNATURE}}
        return message

    def check_more(self, request, turns):
        start = max(n for n, each in enumerate(turns) if each["role"] == "user")
        firsts = [each["tool_calls"][0] for each in turns[start:] if each.get("tool_calls")]
        self.require(
            all("extra_content" in call for call in firsts),
            "Function call is missing a thought_signature in functionCall parts. "
            "This is required for tools to work correctly.",
        )


class AnthropicCompatible(OpenAI):
    lacks = ("structured_output",)

    def check_more(self, request, turns):
        if asked := request.get("response_format"):
            is_schema = asked["type"] == "json_schema"
            self.require(is_schema, "response_format.type: Input should be 'json_schema'")
            is_strict = asked["json_schema"].get("strict")
            self.require(is_strict, "response_format.json_schema.strict: Input should be True")


class Mistral(OpenAI):
    """Its chat template leaves calls and results out of the count."""

    lacks = ("free_order",)

    def check_more(self, request, turns):
        pairs = set(pairwise(each["role"] for each in turns))
        self.require(("tool", "user") not in pairs, "Unexpected role 'user' after role 'tool'")
        spoken = [each for each in turns if each["role"] != "tool" and not each.get("tool_calls")]
        self.require(_alternate(spoken), _MUST_ALTERNATE)


class Toolless(OpenAI):
    lacks = ("tool_calling",)

    def check_more(self, request, turns):
        self.require("tools" not in request, "No endpoints found that support tool use.")


class Gemma(OpenAI):
    lacks = (
        "system_role",
        "free_order",
        "tool_role",
    )

    def check_more(self, request, turns):
        self.require(turns == request["messages"], "System role not supported")
        self.require(_alternate(turns), _MUST_ALTERNATE)


_MUST_ALTERNATE = "Conversation roles must alternate user/assistant/user/assistant/..."


def _alternate(turns):
    return all((each["role"] == "user") == (n % 2 == 0) for n, each in enumerate(turns))
