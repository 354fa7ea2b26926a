"""What a provider said of a failed call, from whichever client's error holds it.

Providers quote keys and prompts in their messages, so no user is ever shown one.
"""

import re
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, SecretStr

_MESSAGE_CHARS = 400
_LIKE_A_KEY = re.compile(
    r"\b(?:sk-|AIza)[\w*.-]+|(?<=Bearer )\S+|(?<=key=)[^\s&]+|(?<=://)[^\s/]+(?=@)|[A-Za-z0-9]{32,}"
)


@dataclass(frozen=True)
class Details:
    status: int | None
    code: str
    message: str

    def mention(self, pattern: str) -> bool:
        return bool(re.search(pattern, f"{self.code} {self.message}", re.IGNORECASE))


def details(error: BaseException) -> Details:
    body = _body(error)
    statuses = (attribute(error, "status_code"), body.get("code"), attribute(error, "code"))
    # A failure may come with HTTP 200, and have its real status in the body.
    status = next((each for each in statuses if isinstance(each, int) and each >= 400), None)
    codes = (body.get(name) for name in ("code", "status", "type"))
    code = next((each for each in codes if isinstance(each, str)), "")
    message = str(body.get("message") or error.__cause__ or error)
    if isinstance(more := body.get("metadata"), dict) and more.get("raw"):  # a gateway's upstream
        message += f" {more['raw']}"
    return Details(status, code, message)


def describe(error: BaseException, model: BaseModel, *, quoting: bool = True) -> str:
    """One line for an operator: the status, code and message, without the model's keys."""
    said = details(error)
    kind = f"HTTP {said.status}" if said.status else type(error).__name__
    line = f"{kind} {said.code}".rstrip() + (f": {said.message}" if quoting else "")
    for _, value in model:
        if isinstance(value, SecretStr) and (key := value.get_secret_value()):
            line = line.replace(key, "[key]")
    return " ".join(_LIKE_A_KEY.sub("[key]", line).split())[:_MESSAGE_CHARS]


def attribute(error: BaseException | None, name: str) -> Any:
    """From the error, or else from the nearest of its causes that has it."""
    while error and getattr(error, name, None) is None:
        error = error.__cause__
    return getattr(error, name, None)


def _body(error: BaseException) -> dict[str, Any]:
    """OpenAI's and Anthropic's clients keep it in `body`, Google's in `details`."""
    if isinstance(aws := attribute(error, "response"), dict) and "Error" in aws:
        status = aws.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return {
            "code": status,
            "type": aws["Error"].get("Code"),
            "message": aws["Error"].get("Message"),
        }
    argument = next(iter((error.__cause__ or error).args), None)
    body = attribute(error, "body") or attribute(error, "details") or argument
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, BaseModel):
        body = body.model_dump()
    if not isinstance(body, dict):
        return {}
    return body["error"] if isinstance(body.get("error"), dict) else body
