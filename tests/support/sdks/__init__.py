"""The official SDKs as judges: one `Conversation` class for each dialect, all used alike."""

from dataclasses import dataclass, field
from importlib import import_module

DIALECTS = ("chat", "responses", "messages", "gemini", "ollama")


@dataclass
class Answer:
    text: str = ""
    reasoning: str = ""
    calls: list = field(default_factory=list)  # (name, arguments as a dict)
    ids: list = field(default_factory=list)  # of the calls, where the dialect has ids
    finish: str = "stop"  # "stop", "tool_calls" or "length"
    model: str = ""
    input_tokens: int | None = None  # cached ones included
    cached_tokens: int | None = None
    output_tokens: int | None = None


class Failed(Exception):
    """The SDK raised an API error. `status` is None if it came inside a stream."""

    def __init__(self, message, status=None):
        super().__init__(message)
        self.status = status


class BaseConversation:
    """Keeps its history as an application would: the SDK's own reply, sent back.

    `tools` are dicts like script.WEATHER. `options` may hold max_tokens, temperature, top_p, stop
    (a list), tool_choice ("auto", "none", "required" or a tool's name), schema (for JSON output)
    and think (True asks for reasoning). The SDK never retries.
    """

    def __init__(
        self, url, model="scripted", stream=False, system="", tools=(), key="dummy", **options
    ):
        self.url, self.model, self.stream, self.key = url, model, stream, key
        self.system, self.tools, self.options = system, list(tools), options
        self.history = []

    def ask(self, text, image=None):
        """Send user text, with a base64 PNG if given. Returns an Answer or raises Failed."""
        raise NotImplementedError

    def give_results(self, *results):
        """Answer the calls of the last reply, in order, with these texts."""
        raise NotImplementedError


def conversation(dialect, url, **arguments):
    """`url` is the bare origin of the proxy."""
    return import_module(f"tests.support.sdks.{dialect}").Conversation(url, **arguments)
