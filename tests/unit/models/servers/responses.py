"""OpenAI's Responses API, with a model that reasons."""

import json
import uuid

from tests.unit.models.servers.base import INPUT, OUTPUT, SIGNATURE, Server, arrays, events, halves
from tests.unit.models.servers.completions import OpenAI


class Responses(Server):
    model = "gpt-5.6-luna"  # which its client would send to Chat Completions
    error = OpenAI.error

    def check(self, path, request):
        self.require(
            path == "/responses",
            "Function tools with reasoning_effort are not supported in /v1/chat/completions. "
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
        )
        self.require(all("items" in each for each in arrays(request)), "array schema missing items")
        self.require(
            "response_format" not in request,
            "Unsupported parameter: 'response_format'. "
            "In the Responses API, this parameter has moved to 'text.format'.",
        )
        self.require("include_usage" not in request.get("stream_options", {}), "Unknown parameter")
        for tool in request.get("tools", []):
            self.require(tool["name"] != "plan" or tool.get("strict") is False, "Invalid schema")
        asked = request.get("text", {}).get("format", {})
        self.require(not asked.get("strict"), "Invalid schema for response_format 'plan'")
        items = request["input"]
        calls, results = (
            [each["call_id"] for each in items if each.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        self.require(sorted(calls) == sorted(results), "No tool output found for function call.")
        for each in items:
            if each.get("type") == "function_call" and "id" in each:
                reasoning = f'"rs_{each["id"].split("_")[1]}"'
                self.require(
                    reasoning in json.dumps(items),
                    "Item of type 'function_call' was provided without its 'reasoning' item.",
                )

    def whole(self, says):
        id = uuid.uuid4().hex
        done = {"status": "completed"}
        output = [
            {"type": "reasoning", "id": f"rs_{id}", "summary": [], "encrypted_content": SIGNATURE}
        ]
        part = {"type": "output_text", "text": says.text, "annotations": []}
        if says.ending == "refusal":
            part = {"type": "refusal", "refusal": says.text}
        if says.text:
            message = {"type": "message", "id": f"msg_{id}", "role": "assistant", "content": [part]}
            output.append(message | done)
        for call, name, arguments in says.written_calls():
            ids = {"type": "function_call", "id": f"fc_{id}_{call}", "call_id": call}
            output.append(ids | {"name": name, "arguments": arguments} | done)
        usage = {
            "input_tokens": INPUT,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": OUTPUT,
            "output_tokens_details": {"reasoning_tokens": 25},
            "total_tokens": INPUT + OUTPUT,
        }
        if says.ending not in (None, "refusal"):
            done = {"status": "incomplete", "incomplete_details": {"reason": says.ending}}
        head = {"id": f"resp_{id}", "object": "response", "created_at": 1, "model": self.model}
        return head | {"output": output, "usage": usage} | done

    def streamed(self, says, request):
        response = self.whole(says)
        begun = response | {"status": "in_progress", "output": [], "usage": None}
        sent = [("created", {"response": begun})]
        for index, item in enumerate(response["output"]):
            at = {"output_index": index, "item_id": item["id"], "content_index": 0}
            blank = {key: type(item[key])() for key in ("content", "arguments") if key in item}
            sent.append(("output_item.added", {"output_index": index, "item": item | blank}))
            for part in item.get("content", []):
                text = halves(part.get("text") or part["refusal"])
                sent += [(f"{part['type']}.delta", at | {"delta": each}) for each in text]
                sent.append((f"{part['type']}.done", at | part))
            for each in halves(item.get("arguments", "")):
                sent.append(("function_call_arguments.delta", at | {"delta": each}))
            sent.append(("output_item.done", {"output_index": index, "item": item}))
        sent.append((response["status"], {"response": response}))
        numbered = (
            body | {"type": f"response.{kind}", "sequence_number": n}
            for n, (kind, body) in enumerate(sent)
        )
        return events(*numbered, named=True)
