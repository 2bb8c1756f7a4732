"""Bad requests are refused at once, with the cause, and reach no backend."""

import gzip
import json
import sys
import zlib

import pytest

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

USER = {"role": "user", "content": "TEXT"}
REQUESTS = {
    "/v1/chat/completions": {"messages": [USER]},
    "/v1/responses": {"input": [USER]},
    "/v1/messages": {"max_tokens": 9, "messages": [USER]},
    "/v1beta/models/m:generateContent": {"contents": [{"parts": [{"text": "TEXT"}]}]},
    "/api/chat": {"messages": [USER]},
}
every_path = pytest.mark.parametrize("path", REQUESTS)


def body_for(path, text=b'"Hi"', **fields):
    return json.dumps({"model": "m", **REQUESTS[path], **fields}).encode().replace(b'"TEXT"', text)


def message_of(response):
    error = response.json()["error"]
    return error if isinstance(error, str) else error["message"]


@every_path
def test_malformed_and_mistyped_bodies(proxy, backend, path):
    history = next(name for name in ("messages", "input", "contents") if name in REQUESTS[path])
    for body, cause in [
        (b"", "not valid JSON"),
        (b'{"model": ', "not valid JSON"),
        (b"[1]", "expected `object`"),
        (body_for(path, b"5"), f"`{history}[0]."),
        (body_for(path, tools="all"), "`tools`"),
        (body_for(path, b'"\xff"'), "UTF-8"),
        (body_for(path, x="@").replace(b'"@"', b"[" * 200 + b"]" * 200), "128 levels"),
        (body_for(path, b"[" * 100_000 + b"]" * 100_000), "128 levels"),
    ]:
        response = proxy.post(path, body)
        assert (response.status, cause in message_of(response)) == (400, True), response.text
    assert backend.seen == backend.others == []


@every_path
def test_input_as_clients_really_send_it(proxy, backend, path):
    for body, headers, text in [
        (body_for(path, rb'"cut \ud83d"'), {}, "cut \ufffd"),
        (body_for(path, rb'"\ude00 \ud83d\ude00 \\ud83d"'), {}, "\ufffd 😀 \\ud83d"),
        (body_for(path, b'"%b"' % (b"[{" * 500)), {}, "[{" * 500),
        (b"\xef\xbb\xbf" + body_for(path), {"content-type": "text/plain"}, "Hi"),
        (gzip.compress(body_for(path)), {"content-encoding": "gzip"}, "Hi"),
        (zlib.compress(body_for(path)), {"content-encoding": "deflate"}, "Hi"),
        (zstd.compress(body_for(path)), {"content-encoding": "zstd"}, "Hi"),
    ]:
        assert proxy.post(path, body, headers).status == 200
        assert backend.last.texts == [("user", text)]
        assert "content-encoding" not in backend.last.headers


@every_path
def test_size_and_compression_faults(proxy_for, backend, path):
    proxy = proxy_for(backend, "--max-body-bytes", "10000")
    large = body_for(path, b'"%b"' % (b"a" * 20000))
    for body, encoding, status in [
        (large, "identity", 413),
        (zstd.compress(large), "zstd", 413),
        (b"this is not gzip", "gzip", 400),
        (gzip.compress(large)[:30], "gzip", 400),
        (b"this is not zstd", "zstd", 400),
        (b"{}", "rot13", 415),
    ]:
        response = proxy.post(path, body, {"content-encoding": encoding})
        assert (response.status, bool(message_of(response))) == (status, True)
    assert backend.seen == []


def test_too_many_tools(proxy):
    tools = [{"function": {"name": f"t{n}"}} for n in range(2049)]
    response = proxy.post("/v1/chat/completions", {"messages": [USER], "tools": tools})
    assert (response.status, "2048 tools" in message_of(response)) == (400, True)


def test_commas_and_brackets_count_only_outside_strings(proxy):
    path, texts = "/v1/chat/completions", ['[,"\\' * 3] * 400_000
    assert proxy.post(path, body_for(path, x=texts)).status == 200
    response = proxy.post(path, body_for(path, x=texts, y=[0] * 600_000))
    assert (response.status, "1000000 values" in message_of(response)) == (400, True)


def test_a_base_url_with_one_v1_too_many_still_works(proxy):
    from tests.support.sdks import conversation

    assert conversation("messages", f"{proxy.url}/v1").ask("Hi").text == "Hello."
