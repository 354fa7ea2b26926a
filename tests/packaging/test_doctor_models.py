"""`doctor` with each provider's own client."""

import json

import pytest

from bulkheads_tools.checks.doctor import models
from bulkheads_tools.local.environment import service_environment
from tests.packaging.test_doctor import TRACK
from tests.unit.models.servers.anthropic import Anthropic
from tests.unit.models.servers.base import KEY, Says
from tests.unit.models.servers.completions import Azure, DeepSeek
from tests.unit.models.servers.gemini import Gemini


@pytest.fixture
def server(request):
    with request.param() as running:
        yield running


@pytest.mark.parametrize(
    ("provider", "words"),
    [
        ("anthropic", "bulkheads-core[anthropic]"),
        ("google_genai", "bulkheads-core[google-genai]"),
        ("ollama", "bulkheads-core[ollama]"),
        ("bedrock_converse", "bulkheads-core[aws]"),
        ("groq", "langchain-groq"),
    ],
)
def test_a_missing_package_is_named(provider, words, tmp_path):
    package = "aws" if "bedrock" in provider else provider
    (tmp_path / f"langchain_{package}.py").write_text("raise ImportError")
    env = {"BULKHEADS_MODEL": f"{provider}:x", "PYTHONPATH": str(tmp_path)}
    (finding,) = models.answers({"orders": env})
    assert words in finding.message


@pytest.mark.parametrize(
    ("server", "key", "address"),
    [
        (Anthropic, "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
        (Azure, "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT"),
        (Gemini, "GOOGLE_API_KEY", None),
    ],
    indirect=["server"],
)
def test_doctor_tries_each_services_own_key(server, key, address, tmp_path):
    server.script(Says(calls=[("plan", TRACK)]))
    shell = {"BULKHEADS_MODEL": server.model, key: KEY, "OPENAI_API_VERSION": "2024-10-21"}
    options = {"BULKHEADS_MODEL_OPTIONS": json.dumps({"base_url": server.url})}
    shell |= {address: server.url} if address else options
    (tmp_path / "c").mkdir()
    (tmp_path / "c/.env").write_text(f"{key}=not-the-key")
    (finding,) = models.answers({n: service_environment(n, tmp_path / n, shell) for n in "abc"})
    assert len(server.requests) == 2
    assert "the model of c, failed. HTTP 401 " in finding.message
    assert "Incorrect API key provided" in finding.message
    assert ("not-the-key" in finding.message, key in finding.mend) == (False, True)


@pytest.mark.parametrize("server", [DeepSeek], indirect=True)
def test_doctor_names_the_trait_that_a_later_turn_would_need(server):
    server.script(Says(calls=[("plan", TRACK)]))
    env = {"BULKHEADS_MODEL": server.model, "OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": KEY}
    declared = env | {"BULKHEADS_MODEL_TRAITS": json.dumps(server.traits)}
    (finding,) = models.answers({"a": env, "b": declared})
    assert "the model of a, failed" in finding.message
    assert finding.mend.startswith('Add "calls_without_reasoning": false to BULKHEADS_MODEL_TRAITS')
