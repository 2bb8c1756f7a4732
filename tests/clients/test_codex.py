import json
from uuid import uuid4

import pytest

from tests.support.script import Refused

TOO_LONG = Refused(
    "This model's maximum context length is 32768 tokens. However, your messages resulted in "
    "40000 tokens. Please reduce the length of the messages."
)


def history(steps):
    items = [{"role": "user", "content": "Work."}]
    for step in range(steps):
        call = {"call_id": f"c{step}", "name": "ls", "arguments": "{}"}
        items.append({"type": "function_call", **call})
        items.append({"type": "function_call_output", "call_id": f"c{step}", "output": "ok"})
    return {"model": "scripted", "stream": True, "input": items}


@pytest.fixture
def overflow(proxy, backend):
    """Sends one request of a Codex thread. Gives the reported usage, or None for the error."""
    backend.respond = lambda seen: TOO_LONG
    thread = str(uuid4())

    def send(steps=3, window=0, kind="turn", turn="t1"):
        metadata = {"request_kind": kind, "turn_id": turn, "window_number": window}
        headers = {"thread-id": thread, "x-codex-turn-metadata": json.dumps(metadata)}
        reply = proxy.post("/v1/responses", history(steps), headers)
        if reply.status == 400:
            assert reply.json()["error"]["code"] == "context_length_exceeded"
            return None
        completed = reply.events()[-1]
        assert completed["type"] == "response.completed"
        assert (completed["response"]["end_turn"], completed["response"]["output"]) == (False, [])
        return completed["response"]["usage"]["total_tokens"]

    return send


def test_an_overflow_tells_codex_to_compact_and_go_on(overflow, proxy):
    assert overflow() == 40000
    assert "compaction_requested" in proxy.notes
    assert overflow(window=1) == 40000


def test_a_codex_that_does_not_compact_is_told_louder_once(overflow):
    assert overflow() == 40000
    assert overflow() > 1_100_000
    assert overflow() is None
    assert overflow(turn="t2") == 40000


def test_compactions_that_free_room_for_one_step_only_come_to_an_end(overflow):
    assert [bool(overflow(steps=1, window=n)) for n in range(5)] == [True] * 3 + [False] * 2


def test_a_first_request_that_overflows_gets_one_compaction(overflow):
    assert [overflow(steps=0, window=n) for n in (0, 0, 1)] == [40000, None, None]


def test_the_error_stands_where_compaction_cannot_help(overflow):
    assert overflow(steps=0, window=1) is None
    assert overflow(kind="compaction") is None


def test_a_codex_that_speaks_chat_gets_the_error(proxy, backend):
    backend.script(TOO_LONG)
    body = {"model": "scripted", "messages": [{"role": "user", "content": "Work."}]}
    headers = {"user-agent": "codex_cli_rs/0.60.0", "session_id": "s"}
    reply = proxy.post("/v1/chat/completions", body, headers)
    assert (reply.status, reply.json()["error"]["code"]) == (400, "context_length_exceeded")


def test_other_responses_clients_get_the_standard_error(proxy, backend):
    backend.script(TOO_LONG)
    reply = proxy.post("/v1/responses", history(3), {"session-id": "s"})
    assert (reply.status, reply.json()["error"]["code"]) == (400, "context_length_exceeded")


def test_the_catalog_gives_apply_patch_and_the_real_window(proxy):
    (entry,) = proxy.get("/v1/models?client_version=0.177.4").json()["models"]
    assert (entry["slug"], entry["apply_patch_tool_type"]) == ("scripted", "freeform")
    assert entry["auto_compact_token_limit"] < entry["context_window"] == 32768
