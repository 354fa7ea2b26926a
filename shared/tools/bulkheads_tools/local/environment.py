"""Each service's environment: what it needs, and no other service's secrets."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path

from dotenv import dotenv_values
from dotenv.parser import parse_stream

from bulkheads.errors import BulkheadsError
from bulkheads.settings import ORCHESTRATOR
from bulkheads.text import read_text

_SHARED_NAMES = {"PATH", "HOME", "USER", "LANG", "TZ", "TMPDIR", "PYTHONPATH", "SYSTEMROOT"}
_SHARED_PREFIXES = (
    *("BULKHEADS_", "OPENAI_", "LANGSMITH_", "OTEL_", "HF_", "LC_", "XDG_", "SSL_"),
    *("REQUESTS_CA_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"),
)
_PROVIDER_PREFIXES = {
    "GOOGLE_GENAI": ("GOOGLE_API_KEY", "GOOGLE_GEMINI_", "GOOGLE_GENAI_", "GEMINI_"),
    "MISTRALAI": ("MISTRAL_",),
}
"""For the providers whose variables do not begin with their own name."""
OWN_SECRETS = ("BULKHEADS_DATABASE_URL", "BULKHEADS_SIGNING_KEY")
"""Never shared: each belongs in one service's own `.env`."""
_COMMAND_SECRETS = ("BULKHEADS_TOKEN", "BULKHEADS_PROBE_TOKENS", "BULKHEADS_CUSTOMER_API_KEY")

_QUIET = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HTTP_MAX_REQUEST_BODY_BYTES": str(25 * 2**20),  # as on LangGraph Platform
    "LOG_COLOR": "false",
}


def read_dotenv(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    text = read_text(path)
    for entry in parse_stream(io.StringIO(text)):  # the library would skip these, or misname them
        if entry.error or not re.fullmatch(r"[\w.-]*", entry.key or ""):
            source = entry.original.string  # it begins with the empty lines above
            line = entry.original.line + source.removesuffix(source.lstrip()).count("\n")
            raise BulkheadsError(f"{path}, line {line}: write NAME=value, and close every quote.")
    return {
        name.upper() if name.upper().startswith(("BULKHEADS_", "OPENAI_")) else name: value
        for name, value in dotenv_values(stream=io.StringIO(text)).items()
        if value is not None
    }


def load_dotenv(root: Path) -> None:
    """Put the workspace's `.env` behind the shell's variables."""
    for name, value in read_dotenv(root / ".env").items():
        os.environ.setdefault(name, value)


def service_environment(
    service: str, folder: Path, shell: Mapping[str, str], *, alone: bool = False
) -> dict[str, str]:
    """The shared part of the shell, then the service's own `.env`.

    A service that is the only one in question (`alone`) takes the shell's secrets as its own.
    """
    withheld = {*_COMMAND_SECRETS, *(() if alone else OWN_SECRETS)}
    if service != ORCHESTRATOR:
        withheld |= {"BULKHEADS_REDIS_URL", "BULKHEADS_WEBHOOK_URL", "BULKHEADS_WEBHOOK_SECRET"}
        withheld.add("BULKHEADS_JUDGE_MODEL_OPTIONS")  # they may hold a key
    own = read_dotenv(folder / ".env")
    named = ["BULKHEADS_MODEL", *(["BULKHEADS_JUDGE_MODEL"] if service == ORCHESTRATOR else [])]
    models = [own.get(name, shell.get(name, "")) for name in named]
    prefixes = (
        *_SHARED_PREFIXES,
        *(each for model in models for each in _provider_prefixes(model)),
    )
    shared = {
        name: value
        for name, value in shell.items()
        if (name in _SHARED_NAMES or name.upper().startswith(prefixes))
        and name.upper() not in withheld  # settings are read in any case
    }
    env = _QUIET | {"BULKHEADS_RECORD_PROMPTS": "true"} | shared | own
    # Then a service runs from its folder even where it is not installed.
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder / "src"), env.get("PYTHONPATH")]))
    return env


def _provider_prefixes(model: str) -> tuple[str, ...]:
    """A provider's key goes only to the services whose model names that provider."""
    prefix, _, name = model.partition(":")
    provider = prefix.upper().replace("-", "_")
    return _PROVIDER_PREFIXES.get(provider, (f"{provider}_",)) if name else ()
