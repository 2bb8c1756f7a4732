"""Who may use the model routes."""

import pytest

from tests.support.sdks import DIALECTS, Failed

HI = {"messages": [{"role": "user", "content": "Hi"}]}
PATH = "/v1/chat/completions"


def test_a_foreign_host_is_refused(proxy, backend):
    for host in ("evil.example", "localhost.evil.example:80", "127.0.0.1.evil.example"):
        assert proxy.post(PATH, HI, {"host": host}).status == 403
    assert backend.seen == []
    for host in ("localhost:1", "[::1]:1", "[::1]", "127.0.0.1", "app.localhost"):
        assert proxy.post(PATH, HI, {"host": host}).status == 200


def test_the_origin_rule(proxy_for, backend):
    proxy = proxy_for(backend, "--allow-origin", "https://App.example:443/page")
    allowed = [
        "http://localhost:5173",
        "vscode-webview://abc",
        "app://obsidian.md",
        "https://app.example",
    ]
    foreign = [
        "null",
        "https://evil.example",
        "http://localhost.evil.example",
        "http://app.example",
    ]
    for origin in [*allowed, *foreign, "chrome-extension://abc"]:
        asked = {"origin": origin, "access-control-request-headers": "x-new-sdk-header"}
        preflight = proxy.request("OPTIONS", PATH, None, asked)
        assert preflight.status == 204
        assert preflight.headers["access-control-allow-headers"] == "x-new-sdk-header"
        assert ("access-control-allow-private-network" in preflight.headers) == (origin in allowed)
        for stream in (False, True):
            response = proxy.post(PATH, HI | {"stream": stream}, {"origin": origin})
            assert response.headers["access-control-allow-origin"] == origin
            assert response.status == (200 if origin in allowed else 403)
            assert origin in allowed or "--allow-origin" in response.json()["error"]["message"]
    assert len(backend.seen) == 2 * len(allowed)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_key_is_needed_and_never_relayed(proxy_for, backend, dialect):
    proxy = proxy_for(backend, "--key", "our-own-secret")
    with pytest.raises(Failed) as refused:
        proxy.conversation(dialect, key="wrong").ask("Hi")
    assert (refused.value.status, backend.seen) == (401, [])
    assert proxy.conversation(dialect, key="our-own-secret").ask("Hi").text == "Hello."
    assert "our-own-secret" not in str(backend.last.headers)


def test_the_key_admits_any_host_and_origin(proxy_for, backend):
    proxy = proxy_for(backend, "--key", "k")
    foreign = {"host": "box.example", "origin": "https://app.example"}
    assert proxy.post(PATH, HI, foreign | {"api-key": "k"}).status == 200
    assert proxy.post(f"{PATH}?key=k", HI, foreign).status == 200
    assert proxy.post(PATH, HI, {"host": "box.example", "api-key": "é"}).status == 401
