"""A real agent between the proxy and a scripted model server."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest

DIALECT = {"claude": "messages", "codex": "responses"}
KEY = "dummy-agent-key"
_NOT_PROMPT = ("cache_control", "id", "internal_chat_message_metadata_passthrough")


def config_for(agent, url, key=KEY, name=None):
    """The config table that points an agent at our own model server."""
    address = {
        "claude": f'env = {{ ANTHROPIC_BASE_URL = "{url}" }}',
        "codex": f'options = {{ openai_base_url = "{url}/v1", chatgpt_base_url = "{url}" }}',
    }
    return f'[backends.{name or agent}]\nagent = "{agent}"\napi_key = "{key}"\n{address[agent]}\n'


def processes_in(folder):
    """The ids of the processes that work below `folder`, orphans too, oldest first. Linux only."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.readlink(entry / "cwd").startswith(f"{folder}{os.sep}"):  # noqa: PTH115
                found.append(int(entry.name))
    return sorted(found)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def log_in(agent, user_home):
    """Leave a dummy login where the agent's own login command would."""
    if agent == "codex":
        path = user_home / ".codex/auth.json"
        write(path, {"auth_mode": "apikey", "OPENAI_API_KEY": "dummy-login"})
        return path
    if sys.platform == "darwin":
        pytest.skip("Claude Code keeps its login in the keychain")
    token = {"accessToken": "dummy-login", "expiresAt": 2**42, "scopes": ["user:inference"]}
    write(path := user_home / ".claude/.credentials.json", {"claudeAiOauth": token})
    return path


def credentials(seen):
    return seen.headers.get("x-api-key") or seen.headers["authorization"].removeprefix("Bearer ")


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
