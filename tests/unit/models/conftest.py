import os

import pytest

from bulkheads.models.model import Model
from bulkheads.testing import run_expert
from tests.stand_ins import till

PROVIDERS = (
    "OPENAI_",
    "AZURE_",
    "ANTHROPIC_",
    "AWS_",
    "GOOGLE_",
    "GEMINI_",
    "OLLAMA_",
    "LANGSMITH_",
)


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    for name in [name for name in os.environ if name.startswith(PROVIDERS)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def server(request):
    """The server of the class that the test is parametrized with."""
    with request.param() as running:
        yield running


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def chat(request, server):
    return server.chat(**{"streaming": True} if request.param else {})


@pytest.fixture(scope="session")
async def expert_under_test():
    async with run_expert(till.expert) as running:
        yield running


@pytest.fixture
def ask(expert_under_test, monkeypatch):
    """Gives a task in words to an expert with this model, which does not pause between tries."""
    monkeypatch.setattr("bulkheads.models.model._pause", lambda _: 0)

    async def ask(chat):
        monkeypatch.setattr(expert_under_test._service, "model", Model(chat))
        return await expert_under_test.ask("Hi")

    return ask
