"""A request that has lost its user agent, or all its headers, still names its conversation."""

import json
from importlib import import_module

import pytest

from anyport.clients import identify

CLAUDE = {"metadata": {"user_id": json.dumps({"session_id": "id"})}}
CODEX = {"x-codex-turn-metadata": json.dumps({"thread_id": "id", "request_kind": "compaction"})}


@pytest.mark.parametrize(
    ("dialect", "headers", "fields", "client", "kind"),
    [
        ("messages", {"x-claude-code-session-id": "id"}, {"system": "Be brief."}, "claude", "main"),
        ("messages", {}, CLAUDE, "claude", "main"),
        ("responses", {}, {"client_metadata": CODEX}, "codex", "compaction"),
        ("responses", {"session_id": "id"}, {}, "", "main"),
        ("responses", {}, {"client_metadata": {"session_id": "s", "thread_id": "id"}}, "", "main"),
        ("chat", {}, {"metadata": {"conversation_id": "id"}}, "", "main"),
    ],
)
def test_a_header_or_the_metadata_is_enough(dialect, headers, fields, client, kind):
    history = {
        "input" if dialect == "responses" else "messages": [{"role": "user", "content": "Hi"}]
    }
    body = json.dumps({"model": "m", "max_tokens": 50, **history, **fields}).encode()
    request = import_module(f"anyport.dialects.{dialect}.client_request").decode_request(body)
    found = identify(headers, request)
    assert (found.client.name, found.conversation, found.kind) == (client, "id", kind)
