"""The providers' strict servers, with the script as their model, and one agent marked for each."""

from collections.abc import Callable
from typing import Any, ClassVar

from langchain.chat_models import init_chat_model
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_aws.middleware.prompt_caching import BedrockPromptCachingMiddleware
from langchain_core.messages import SystemMessage

from benchmarks.conversations import caches
from benchmarks.conversations.cases import Json
from benchmarks.conversations.script import Script
from benchmarks.peers import Team, one_agent
from tests.unit.models.servers import anthropic, bedrock, responses
from tests.unit.models.servers.base import Says, Server

_ROLES = {"call": "assistant", "result": "tool"}


class Provider(Server):
    model: str
    rule: caches.Rule
    marked: Callable[[str], list[Json]]
    """From a text of the one agent's system prompt, to its blocks with a breakpoint after it."""
    agent_options: ClassVar[Json] = {}
    middleware: ClassVar[list[Any]] = []
    """LangChain's own, which marks the tools and the end of the conversation."""

    def __init__(self) -> None:
        super().__init__()
        self._agents_model = init_chat_model(self.model, **self.options(), **self.agent_options)
        profile: Any = self._agents_model.profile
        self.shortest: int = profile["cache"]["explicit"]["min_tokens"]

    def script(self, script: Script | None = None) -> None:
        super().script()
        self._script = script

    def answer(self, path: str, headers: Any, request: Json) -> Any:
        assert self._script
        blocks = self.rule(request).blocks
        tools = [{"function": each.content} for each in blocks if each.kind == "tool"]
        said = [each for each in blocks if each.kind != "tool"]
        messages = [{"role": _ROLES.get(b.kind, b.kind), "content": b.content} for b in said]
        reply = self._script.reply({"tools": tools, "messages": messages})
        self.require(reply is not None, "The script has failed.")
        self.replies = [Says(calls=reply) if isinstance(reply, list) else reply]
        return super().answer(path, headers, request)

    def one_agent(self, team: Team) -> Any:
        """The prompt that all users share is marked, and so is the user's part that follows it."""

        def system(*texts: str) -> SystemMessage:
            return SystemMessage([block for each in texts for block in self.marked(each)])

        return one_agent(team, self._agents_model, system, self.middleware)


class OpenAI(Provider, responses.Responses):
    model = "openai:gpt-6.2-sol"
    rule = staticmethod(caches.openai)
    agent_options: ClassVar[Json] = {"use_responses_api": True, "store": False}

    @staticmethod
    def marked(text: str) -> list[Json]:
        return [{"type": "text", "text": text, "prompt_cache_breakpoint": {"mode": "explicit"}}]


class Anthropic(Provider, anthropic.Anthropic):
    model = "anthropic:claude-sonnet-5-6"
    rule = staticmethod(caches.anthropic)
    middleware: ClassVar[list[Any]] = [AnthropicPromptCachingMiddleware()]

    @staticmethod
    def marked(text: str) -> list[Json]:
        return [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]


class Haiku(Anthropic):
    model = "anthropic:claude-haiku-4-5"


class Bedrock(Provider, bedrock.Bedrock):
    model = bedrock.Bedrock.model
    rule = staticmethod(caches.bedrock)
    middleware: ClassVar[list[Any]] = [BedrockPromptCachingMiddleware()]

    @staticmethod
    def marked(text: str) -> list[Json]:
        return [{"type": "text", "text": text}, {"cachePoint": {"type": "default"}}]
