"""Each hosted model that the project names is one that its provider still serves."""

import re

from bulkheads.models.chat import chat_model
from bulkheads.settings import Settings
from tests.fleets import ROOT
from tests.unit.models.servers.anthropic import Anthropic
from tests.unit.models.servers.bedrock import Bedrock
from tests.unit.models.servers.completions import OpenAI
from tests.unit.models.servers.gemini import Gemini

NAMES = {
    OpenAI: r"gpt-\d|o\d-",
    Anthropic: r"claude-",
    Bedrock: r"(?:\w+\.)?(?:anthropic|amazon)\.\w+-",
    Gemini: r"gemini-",
}


def test_the_locked_packages_know_each_name_and_call_none_deprecated():
    files = [ROOT / "README.md", ROOT / ".env.example", *(ROOT / "docs").glob("*.md")]
    text = "\n".join(each.read_text() for each in files)
    for kind, start in NAMES.items():
        names = set(re.findall(rf"(?<![\w./-])(?:{start})(?:[\w.-]*\w)?", text))
        provider = kind.model.partition(":")[0] if ":" in kind.model else "openai"
        assert names, provider
        with kind() as server:
            for name in names:
                settings = Settings.only(model=f"{provider}:{name}", model_options=server.options())
                profile = chat_model(settings).profile or {}
                assert (name, profile.get("tool_calling")) == (name, True)
                assert (name, profile.get("status")) != (name, "deprecated")
