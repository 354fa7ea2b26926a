"""Amazon Bedrock's Converse API, with a model of Anthropic's."""

import json
import os
import re
import struct
from zlib import crc32

from tests.unit.models.servers.base import INPUT, KEY, OUTPUT, Server, halves

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # or boto3 may look for credentials there

_NAME = "us.anthropic.claude-sonnet-5-6"
_ID = re.compile(r"[a-zA-Z0-9_.:-]{1,64}")
_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_STRING_HEADER = 7


class Bedrock(Server):
    model = f"bedrock_converse:{_NAME}"
    key_header = ("Credential", KEY)
    stream_type = "application/vnd.amazon.eventstream"

    def options(self):
        keys = {"aws_access_key_id": KEY, "aws_secret_access_key": "made-up-secret"}
        return keys | {"region_name": "us-east-1", "endpoint_url": self.url}

    def error(self, status, message):
        kinds = {400: "Validation", 401: "UnrecognizedClient", 429: "Throttling"}
        return {"__type": f"{kinds.get(status, 'ServiceUnavailable')}Exception", "message": message}

    def answer(self, path, headers, request):
        """The key's id is one part of a signed header. The signature is not checked."""
        signed = re.search(r"Credential=([^/]+)/", headers.get("Authorization", ""))
        return super().answer(path, {"Credential": signed and signed[1]}, request)

    def is_streamed(self, path, request):
        return path.endswith("/converse-stream")

    def check(self, path, request):
        is_known = re.fullmatch(rf"/model/{re.escape(_NAME)}/converse(-stream)?", path)
        self.require(is_known, "The provided model identifier is invalid.")
        extra = request.get("additionalModelRequestFields", {})
        self.require("response_format" not in extra, "Extra inputs are not permitted")
        tools, messages = request.get("toolConfig", {}).get("tools", []), request["messages"]
        for tool in (each["toolSpec"] for each in tools if "toolSpec" in each):
            self.require(_TOOL_NAME.fullmatch(tool["name"]), "toolSpec.name failed its pattern")
            is_object = tool["inputSchema"]["json"].get("type") == "object"
            self.require(is_object, "inputSchema.json.type must be one of the following: object")
        said = [block for message in messages for block in message["content"]]
        blocks = [*tools, *request.get("system", []), *said]
        points = sum("cachePoint" in block for block in blocks)
        self.require(points <= 4, "A maximum of 4 blocks with cache_control may be provided.")
        is_blank = any(not block["text"].strip() for block in blocks if "text" in block)
        self.require(not is_blank, "The text field in the ContentBlock object is blank.")
        self.require(
            tools or not any("toolUse" in block or "toolResult" in block for block in said),
            "The toolConfig field must be defined when using toolUse and toolResult blocks.",
        )
        ids = _ids(said, "toolUse")
        self.require(all(map(_ID.fullmatch, ids)), "toolUse.toolUseId failed its pattern")
        self.require(len(set(ids)) == len(ids), "The toolUse blocks contain duplicate Ids")
        self._check_turns(messages)

    def _check_turns(self, messages):
        roles, waiting = [each["role"] for each in messages], []
        self.require(roles[:1] == ["user"], "A conversation must start with a user message.")
        self.require(
            all(role == ("user", "assistant")[n % 2] for n, role in enumerate(roles)),
            "A conversation must alternate between user and assistant roles.",
        )
        self.require(roles[-1] == "user", "The conversation must end with a user message.")
        for blocks in (each["content"] for each in messages):
            has_content = any("cachePoint" not in block for block in blocks)
            self.require(has_content, "The content field in the Message object is empty.")
            is_answered = sorted(_ids(blocks, "toolResult")) == sorted(waiting)
            self.require(is_answered, "Expected toolResult blocks for the previous turn's toolUse.")
            waiting = _ids(blocks, "toolUse")

    def _ending(self, says):
        return {"stopReason": says.ending or ("tool_use" if says.calls else "end_turn")}

    def _metadata(self):
        usage = {"inputTokens": INPUT - 60, "cacheReadInputTokens": 60, "outputTokens": OUTPUT}
        return {"usage": usage | {"totalTokens": INPUT + OUTPUT}, "metrics": {"latencyMs": 1}}

    def whole(self, says):
        content = [{"text": says.text}] * bool(says.text) + [
            {"toolUse": {"toolUseId": f"tooluse_{id}", "name": name, "input": json.loads(text)}}
            for id, name, text in says.written_calls()
        ]
        output = {"message": {"role": "assistant", "content": content}}
        return {"output": output} | self._ending(says) | self._metadata()

    def streamed(self, says, request):
        blocks = [(None, [{"text": part} for part in halves(says.text)])] * bool(says.text)
        for id, name, text in says.written_calls():
            start = {"toolUse": {"toolUseId": f"tooluse_{id}", "name": name}}
            blocks.append((start, [{"toolUse": {"input": part}} for part in halves(text)]))
        sent = [("messageStart", {"role": "assistant"})]
        for index, (start, deltas) in enumerate(blocks):
            at = {"contentBlockIndex": index}
            sent += [("contentBlockStart", at | {"start": start})] * bool(start)
            sent += [("contentBlockDelta", at | {"delta": delta}) for delta in deltas]
            sent.append(("contentBlockStop", at))
        sent += [("messageStop", self._ending(says)), ("metadata", self._metadata())]
        return b"".join(frame(kind, body) for kind, body in sent)


def frame(kind, body):
    """One event of AWS's event stream: two lengths, headers and a payload, with two checksums."""
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)])
        + name.encode()
        + struct.pack(">BH", _STRING_HEADER, len(value))
        + value.encode()
        for name, value in named.items()
    )
    payload = json.dumps(body).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    return _with_checksum(_with_checksum(lengths) + headers + payload)


def _with_checksum(data):
    return data + struct.pack(">I", crc32(data))


def _ids(blocks, kind):
    return [block[kind]["toolUseId"] for block in blocks if kind in block]
