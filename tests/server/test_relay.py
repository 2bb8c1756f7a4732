"""Headers, other paths, and /health."""

import json

from tests.support.script import Bytes, Say
from tests.support.wires.chat import whole

HI = {"messages": [{"role": "user", "content": "Hi"}]}


def test_headers_cross_except_those_of_one_hop_and_credentials(proxy_for, backend):
    returned = {"X-Request-Id": "r1", "Set-Cookie": "a=b", "Access-Control-Allow-Origin": "*"}
    backend.script(
        lambda seen: Bytes(json.dumps(whole(Say("Hi"), seen)).encode(), headers=returned)
    )
    sent = {"x-trace": "t", "connection": "x-hop", "x-hop": "1", "accept-encoding": "gzip"}
    secrets = {"authorization": "Bearer theirs", "x-api-key": "theirs", "cookie": "theirs"}
    proxy = proxy_for(backend, "--backend-api-key", "ours")
    response = proxy.post("/v1/chat/completions", HI, sent | secrets)
    seen = backend.last.headers
    assert [
        seen.get(name) for name in ("x-trace", "x-hop", "accept-encoding", "authorization")
    ] == [
        "t",
        None,
        "identity",
        "Bearer ours",
    ]
    assert "theirs" not in str(seen)
    assert [response.headers[name] for name in returned] == ["r1", None, None]


def test_other_v1_paths_pass_through(proxy, backend):
    backend.pages["/v1/embeddings"] = {"data": [{"embedding": [0.5]}]}
    backend.pages["/v1/audio/speech"] = Bytes(b"\xff\x00", 201, "audio/mpeg")
    body = {"model": "scripted", "input": "Hi"}
    assert proxy.post("/v1/embeddings?x=1", body).json() == backend.pages["/v1/embeddings"]
    assert (backend.others[-1][1], backend.others[-1][3]) == ("/v1/embeddings?x=1", body)
    response = proxy.post("/v1/audio/speech", b"\x00raw")
    assert (response.status, response.body, backend.others[-1][3]) == (201, b"\xff\x00", b"\x00raw")
    assert response.headers["content-type"] == "audio/mpeg"


def test_admin_routes_do_not(proxy, backend):
    for path in ("/props", "/slots", "/v1/../props", "/v1/%2e%2e/props", "/v1/..%2fprops"):
        assert proxy.get(path).status == 404
    assert backend.others == []


def test_health(proxy, backend):
    def report():
        response = proxy.get("/health")
        fields = ("backend_ok", "backend_probe_path", "primary_backend_status")
        return response.status, *map(response.json().get, fields)

    assert report() == (200, True, "/health", None)
    assert proxy.get("/health").json()["backend"] == backend.url
    backend.pages["/health"] = Bytes(b"", 503)
    assert report() == (503, False, "/health", 503)
    backend.pages |= {"/health": Bytes(b"", 404), "/": "Ollama is running"}
    assert report() == (200, True, "/", 404)


def test_embeddings_never_come_from_the_chat_model_and_errors_hold_no_key(proxy_for, backend):
    backend.pages["/v1/embeddings"] = Bytes(b'{"error":"Bad key sk-0123456789abcdef"}', 401)
    proxy = proxy_for(backend, "--backend-api-key", "sk-0123456789abcdef")
    for path in ("/v1/embeddings", "/api/embed"):
        response = proxy.post(path, {"model": "text-embedding-3-small", "input": "Hi"})
        assert (response.status, response.json()["error"]) == (401, "Bad key ***")
        assert backend.others[-1][3]["model"] == "text-embedding-3-small"
