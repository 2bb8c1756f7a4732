"""A real agent between the proxy and a scripted model server."""

import json
import os
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from tests.support.script import Bytes

DIALECT = {"claude": "messages", "codex": "responses"}
KEY = "dummy-agent-key"
_NOT_PROMPT = ("cache_control", "id", "internal_chat_message_metadata_passthrough")


def model_server(scripted, agent, **options):
    server = scripted(DIALECT[agent], **options)
    if agent == "codex":  # it tries a WebSocket first, and falls back to HTTP on this status
        server.wire = SimpleNamespace(
            **vars(server.wire) | {"discover": lambda *_: Bytes(b"", 426)}
        )
    return server


def config_for(agent, url, key=KEY, name=None):
    """The config table that points an agent at our own model server."""
    address = {
        "claude": f'env = {{ ANTHROPIC_BASE_URL = "{url}" }}',
        "codex": f'options = {{ openai_base_url = "{url}/v1", chatgpt_base_url = "{url}" }}',
    }
    return f'[backends.{name or agent}]\nagent = "{agent}"\napi_key = "{key}"\n{address[agent]}\n'


def processes_in(folder):
    """The ids of the processes that work below `folder`, orphans too. Linux only."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.readlink(entry / "cwd").startswith(f"{folder}{os.sep}"):  # noqa: PTH115
                found.append(int(entry.name))
    return found


def prompt_of(seen):
    """What the model reads, piece by piece, without what a prompt cache ignores."""
    body = seen.body
    pieces = [body.get("tools"), body.get("system") or body.get("instructions")]
    for message in body.get("messages", []):
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        pieces += [[message["role"], block] for block in blocks]
    pieces += body.get("input", [])
    return [json.dumps(_unmarked(piece), sort_keys=True) for piece in pieces]


def extends(later, earlier):
    before, after = prompt_of(earlier), prompt_of(later)
    return len(after) > len(before) and after[: len(before)] == before


def _unmarked(value):
    if isinstance(value, dict):
        return {key: _unmarked(member) for key, member in value.items() if key not in _NOT_PROMPT}
    return list(map(_unmarked, value)) if isinstance(value, list) else value
