"""Gemini's generateContent, with a model that signs its thoughts."""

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

_NAME = "gemini-4-hydrogen"
_AFTER_USER = "Please ensure that function call turn comes immediately after a user turn."
_STATUSES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 503: "UNAVAILABLE"}


class Gemini(Server):
    model = f"google_genai:{_NAME}"
    key_header = ("x-goog-api-key", KEY)

    def error(self, status, message):
        return {"error": {"code": status, "message": message, "status": _STATUSES[status]}}

    def is_streamed(self, path, request):
        return path.endswith(":streamGenerateContent?alt=sse")

    def check(self, path, request):
        self.require(path.startswith(f"/v1beta/models/{_NAME}:"), "The model is not found.")
        for tool in request.get("tools", []):
            for function in tool["functionDeclarations"]:
                for field in function.get("parameters", {}).get("properties", {}).values():
                    self._check_schema(field)
        self.require(all(each.get("items") for each in arrays(request)), "items: missing field")
        calls, unsigned, role = 0, False, None
        for content in request["contents"]:
            parts = content["parts"]
            results = sum("functionResponse" in part for part in parts)
            self.require(results == calls, "Function response parts must equal the call parts.")
            made = [part for part in parts if "functionCall" in part]
            self.require(not made or role == "user", _AFTER_USER)
            calls, role = len(made), content["role"]
            if role == "user" and not results:
                unsigned = False
            unsigned |= bool(made) and "thoughtSignature" not in made[0]
        self.require(not unsigned, "Function call is missing a thought_signature.")

    def _check_schema(self, schema):
        """Where such an object is not refused, the model leaves it empty."""
        fields = schema.get("properties", {})
        self.require(
            fields or schema.get("type") != "OBJECT", "should be non-empty for OBJECT type"
        )
        for each in [*fields.values(), *filter(None, [schema.get("items")])]:
            self._check_schema(each)

    def _parts(self, says, texts):
        calls = [{"functionCall": {"name": name, "args": args}} for name, args in says.calls]
        for call in calls[:1]:
            call["thoughtSignature"] = SIGNATURE
        return [{"text": THOUGHT, "thought": True}, *({"text": t} for t in texts if t), *calls]

    def _response(self, parts, **ending):
        usage = {
            "promptTokenCount": INPUT,
            "candidatesTokenCount": 5,
            "thoughtsTokenCount": OUTPUT - 5,
            "totalTokenCount": INPUT + OUTPUT,
        }
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0} | ending
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": _NAME}

    def whole(self, says):
        return self._response(self._parts(says, [says.text]), finishReason=says.ending or "STOP")

    def streamed(self, says, request):
        *first, last = self._parts(says, halves(says.text))
        ending = self._response([last], finishReason=says.ending or "STOP")
        return events(*(self._response([part]) for part in first), ending)
