"""Each provider's errors: what the user is told, how often we try, and what the log says."""

import pytest

from tests.unit.models.servers.anthropic import Anthropic
from tests.unit.models.servers.base import KEY, Raw, events
from tests.unit.models.servers.bedrock import Bedrock
from tests.unit.models.servers.completions import OpenAI
from tests.unit.models.servers.gemini import Gemini
from tests.unit.models.servers.ollama import Ollama
from tests.unit.models.servers.responses import Responses

FILTERED = ("refused", "content filter", 1)
TOO_LONG = ("refused", "too long", 1)
TROUBLE = ("failed", "having trouble", 3)
NO_KEY = ("failed", "did not accept this service's key", 1)
NO_QUOTA = ("failed", "quota is used up", 1)
FLAGGED = 'x/y requires moderation on OpenAI. Your input was flagged for "violence".'
TOKENS = "The input token count (9) exceeds the maximum number of tokens allowed (8)."
CONTEXT = "input length and `max_tokens` exceed context limit: 9 + 1 > 8"


def error(message, code=None, **more):
    return {"error": {"message": message, "code": code} | more}


@pytest.mark.parametrize(
    ("server", "status", "body", "expected"),
    [
        (OpenAI, 400, error("Your prompt was flagged.", "invalid_prompt"), FILTERED),
        (OpenAI, 403, error(FLAGGED, 403), FILTERED),
        (OpenAI, 403, error("Not in your region.", 403), NO_KEY),
        (OpenAI, 402, error("Insufficient credits.", 402), NO_QUOTA),
        (OpenAI, 400, error("prompt is too long: 9 tokens > 8 maximum"), TOO_LONG),
        (OpenAI, 400, [error(TOKENS, 400, status="INVALID_ARGUMENT")], TOO_LONG),
        (OpenAI, 400, error("Provider returned error", 400, metadata={"raw": TOKENS}), TOO_LONG),
        (OpenAI, 400, error("Unknown parameter: context_management"), ("failed", "HTTP 400", 1)),
        (OpenAI, 500, error("Lost the context."), TROUBLE),
        (Responses, 400, error("Your prompt was flagged.", "invalid_prompt"), FILTERED),
        (Anthropic, 400, error("prompt is too long: 9 tokens > 8 maximum"), TOO_LONG),
        (Anthropic, 400, error(CONTEXT), TOO_LONG),
        (Anthropic, 413, error("Request exceeds the maximum size"), TOO_LONG),
        (Anthropic, 400, error("Your credit balance is too low."), NO_QUOTA),
        (Anthropic, 529, error("Overloaded", type="overloaded_error"), TROUBLE),
        (Gemini, 400, error(TOKENS, 400), TOO_LONG),
        (Gemini, 400, error("API key not valid. Please pass a valid API key.", 400), NO_KEY),
        (Gemini, 503, error("The model is overloaded.", 503), TROUBLE),
        (Ollama, 500, {"error": "The runner has stopped."}, TROUBLE),
        (Ollama, 404, {"error": "model 'x' not found"}, ("failed", "HTTP 404", 1)),
    ],
    indirect=["server"],
)
async def test_an_error_means_the_same_from_any_provider(
    server, chat, ask, caplog, status, body, expected
):
    server.script(Raw(status, body))
    result = await ask(chat)
    ending, words, tries = expected
    assert (result.status, result.usage.model_calls, len(server.requests)) == (ending, tries, tries)
    assert words in result.answer

    said = (body[0] if isinstance(body, list) else body)["error"]
    message = said if isinstance(said, str) else said["message"]
    assert f"HTTP {status}" in caplog.text
    assert (message in caplog.text, message in result.answer) == (True, False)


@pytest.mark.parametrize(
    ("server", "body", "expected"),
    [
        (OpenAI, error("Provider returned error", 502), TROUBLE),
        (OpenAI, error("Slow down.", 429), ("failed", "limiting our requests", 3)),
        (OpenAI, error(FLAGGED, 403), FILTERED),
        (OpenAI, error("The maximum context length is 8 tokens.", 400), TOO_LONG),
        (Responses, error("Try again.", "server_error"), TROUBLE),
        (Responses, error("Your prompt was flagged.", "invalid_prompt"), FILTERED),
    ],
    indirect=["server"],
)
async def test_an_error_that_comes_with_http_200(server, chat, ask, body, expected):
    event = body
    if isinstance(server, Responses):
        body = body | {"id": "resp_1", "status": "failed", "output": []}
        event = {"type": "response.failed", "response": body}
    server.script(Raw(200, events(event) if chat.streaming else body))
    result = await ask(chat)
    ending, words, tries = expected
    assert (result.status, len(server.requests), words in result.answer) == (ending, tries, True)


@pytest.mark.parametrize("server", [Bedrock], indirect=True)
@pytest.mark.parametrize(
    ("status", "message", "expected"),
    [
        (400, "Input is too long for requested model.", TOO_LONG),
        (401, "The security token is invalid.", NO_KEY),
        (429, "Too many tokens, please wait.", ("failed", "limiting our requests", 3)),
        (503, "Try again.", TROUBLE),
    ],
)
async def test_so_does_one_of_bedrocks(server, chat, ask, caplog, status, message, expected):
    server.script(Raw(status, server.error(status, message)))
    result = await ask(chat)
    ending, words, tries = expected
    assert (result.status, len(server.requests), words in result.answer) == (ending, tries, True)
    assert (f"HTTP {status}" in caplog.text, result.usage.estimated) == (True, False)


@pytest.mark.parametrize("server", [Anthropic], indirect=True)
async def test_an_overload_within_anthropics_stream_is_retried(server, ask):
    overloaded = server.error(529, "Overloaded", "overloaded_error")
    server.script(Raw(200, events(overloaded, named=True)), "Fine.")
    assert (await ask(server.chat(streaming=True))).answer == "Fine."


@pytest.mark.parametrize("kind", [OpenAI, Anthropic, Bedrock, Gemini, Ollama])
async def test_a_server_that_is_down_is_said_to_be(kind, ask):
    with kind() as server:
        chat = server.chat()
    result = await ask(chat)
    assert (result.answer.endswith("could not be reached."), result.usage.model_calls) == (True, 3)


@pytest.mark.parametrize("server", [OpenAI, Anthropic, Gemini], indirect=True)
async def test_the_log_has_one_short_line_and_no_key(server, ask, caplog):
    others = ["sk-proj-abc***xyz", "Bearer abc.def", "https://ann:pass@127.0.0.1", "a1" * 16]
    message = "\n".join(["Wrong:", KEY, *others, "word " * 1_000])
    server.script(Raw(401, error(message, "bad_key")))
    await ask(server.chat())
    (line,) = [each for each in caplog.messages if "call failed" in each]
    assert line.startswith(
        "A model call failed: HTTP 401 bad_key: Wrong: [key] [key] Bearer [key] "
        "https://[key]@127.0.0.1 [key] word"
    )
    assert len(line) < 500


@pytest.mark.parametrize("server", [Ollama], indirect=True)
async def test_ollama_reads_a_long_prompt_whole_or_refuses_it(server, ask):
    server.script("Fine.")
    server.chat().invoke([("system", "h" * 24_000), ("user", "m" * 20_000)])
    assert len(server.requests[0]["messages"]) == 2

    result = await ask(server.chat(num_ctx=8, client_kwargs={"timeout": 30}))
    assert (result.status, "too long" in result.answer) == ("refused", True)
