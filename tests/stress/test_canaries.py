"""Prompts and keys reach no log, trace or file, and keys no client, however a turn fails."""

import json
import socket
from urllib.parse import urlsplit

import pytest

from tests.support.http import eventually, free_port
from tests.support.process import anyport_process
from tests.support.script import Bytes, Refused, Say
from tests.support.sdks import DIALECTS
from tools.stress.client import request

PROMPT, OWN_KEY, BACKEND_KEY = "CANARY prompt", "sk-CANARY-proxy-0123", "sk-CANARY-backend-0123"
AUTHORIZED = {"Authorization": f"Bearer {OWN_KEY}"}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string", "description": PROMPT}}}
TOOL = {"name": "look", "description": PROMPT, "parameters": SCHEMA}


def answers(backend):
    """A backend may quote anything that it was sent."""
    quote = f"{PROMPT} {BACKEND_KEY}"
    error = json.dumps(backend.wire.error(quote, 500)).encode()
    framed = b"%b\n" if backend.dialect == "ollama" else b"data: %b\n\n"
    return [
        Say(PROMPT, PROMPT, [("look", {"city": PROMPT, PROMPT: 1})]),
        Say(f'<tool_call>{{"name": "{PROMPT}", "arguments": {{"{PROMPT}"'),
        Say(calls=[("CANARY_tool", {PROMPT: 1})]),
        Say(PROMPT * 3, cut_after=4),
        *(Refused(quote, status) for status in (400, 401, 404, 429, 500)),
        Refused(f"The prompt is too long: {quote}"),
        Refused(f"Unknown parameter: '{PROMPT}'. Unsupported keyword `{PROMPT}`"),
        Bytes(framed % error),
        Bytes(error, content_type="application/json"),
        Bytes(framed % f'{{"{quote}'.encode()),
        Bytes(f"<html>{quote}</html>".encode(), status=502),
        Bytes(quote.encode(), status=500),
        Bytes(b"", status=307, headers={"Location": f"/elsewhere?key={BACKEND_KEY}"}),
    ]


def bad_requests(dialect):
    path, body = request(dialect, dialect, PROMPT, system=PROMPT, tools=[TOOL])
    text = json.dumps(PROMPT).encode()
    yield path, body[:-5], AUTHORIZED
    yield path, body.replace(b'"user"', text), AUTHORIZED
    yield path, body.replace(text, b"{%b:%b}" % (text, text)), AUTHORIZED
    yield path, body, AUTHORIZED | {"Content-Encoding": "gzip"}
    yield path, body, {"Authorization": "Bearer sk-CANARY-wrong-0123"}
    yield f"{path.partition('?')[0]}?key=sk-CANARY-wrong-0123", body, {}
    yield f"/v1/nowhere?key={OWN_KEY}", body, {}


@pytest.mark.parametrize("spoken", DIALECTS)
def test_no_failure_leaks(scripted, home, spoken):
    backend = scripted(spoken, models=[f"on-{spoken}"])
    (home / "config.toml").write_text(f'[backends.down]\nurl = "http://127.0.0.1:{free_port()}"\n')
    flags = ("--backend", backend.url, "--backend-dialect", spoken, "--trace-file", home / "trace")
    keys = {"ANYPORT_KEY": OWN_KEY, "ANYPORT_BACKEND_API_KEY": BACKEND_KEY}
    told = []
    with anyport_process(*flags, env=keys) as proxy:
        for number, answer in enumerate(answers(backend)):
            backend.respond = lambda seen, answer=answer: answer
            for client, stream in (
                (spoken, number % 2 == 0),
                (DIALECTS[number % 5], number % 2 == 1),
            ):
                asking = request(client, spoken, PROMPT, system=PROMPT, tools=[TOOL], stream=stream)
                told.append(proxy.post(*asking, AUTHORIZED))
        told += [proxy.post(*arguments) for arguments in bad_requests(spoken)]
        down = {"model": "down/any", "messages": [{"role": "user", "content": PROMPT}]}
        told += [
            proxy.post("/v1/chat/completions", down, AUTHORIZED),
            proxy.get("/health", AUTHORIZED),
        ]

        address = urlsplit(proxy.url)
        with socket.create_connection((address.hostname, address.port)) as raw:
            raw.sendall(f"POST /?key={OWN_KEY} HTTP/1.1\r\n{PROMPT}\r\n\r\n".encode())
            raw.recv(100)
        backend.respond, asked = (lambda seen: Say(PROMPT, delay=60)), len(backend.seen)
        leaving = proxy.open("POST", *request(spoken, spoken, PROMPT), AUTHORIZED)
        eventually(lambda: len(backend.seen) > asked)
        leaving.close()
        eventually(lambda: "failed 499" in proxy.output)
        proxy.interrupt()
        output = proxy.output

    assert BACKEND_KEY in str(dict(backend.last.headers)) and PROMPT.encode() in backend.last.raw
    assert {200, 400, 401, 429, 502} <= {reply.status for reply in told}
    assert [r.text for r in told if "sk-CANARY" in f"{r.headers}{r.text}"] == []
    written = [path.read_text("latin-1") for path in home.rglob("*") if path.is_file()]
    lines = "\n".join([output, *written]).splitlines()
    assert [line for line in lines if "CANARY" in line or "Traceback" in line] == []
