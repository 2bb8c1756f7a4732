"""Input far beyond each limit of docs/limits.md. The proxy runs under a memory cap."""

import asyncio
import gzip
import sys
import time
from functools import cache

from tests.support.script import Say
from tools.bench.dialects import DIALECTS
from tools.stress.backend import say_hello, spelt
from tools.stress.client import request
from tools.stress.rig import MEMORY_CAP_MB, Report

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MEGABYTE = 1 << 20
_TOOL = {"name": "t", "description": "", "parameters": {}}


async def beyond_each(rig, dialects=tuple(DIALECTS), only=None):
    """A row gives the worst time and memory among the dialects."""
    report = Report([f"under a cap of {MEMORY_CAP_MB} MB:"])
    for name, (attempt, status, words) in LIMITS.items():
        if only and name not in only:
            continue
        seconds = 0
        rig.forget_peak()
        for dialect in dialects:
            rig.backend.answer = say_hello
            arguments = attempt(rig, dialect)
            start = time.monotonic()
            reply = await rig.client.post(*arguments)
            seconds = max(seconds, time.monotonic() - start)
            if reply.status != status or words not in reply.body.decode():
                report.problems.append(f"{name}, {dialect}: {reply.status} {reply.body[:200]}")
        peak = rig.megabytes("VmHWM")
        report.lines.append(f"{name:<24} {status} in {seconds:5.2f} s, peak {peak:3.0f} MB")
    rig.backend.answer = say_hello
    if error := (await rig.client.post(*request("chat", "chat", "Still there?"))).error:
        report.problems.append(f"Afterwards a plain turn failed: {error}")
    return report


def _asking(dialect):
    return request(dialect, dialect, "TEXT", stream=False)


def _endless_body(headers):
    async def body():
        for _ in range(1024):
            yield b" " * _MEGABYTE

    return lambda rig, dialect: (_asking(dialect)[0], body(), headers)


@cache
def _packed_gigabyte(encoding):
    return {"gzip": gzip, "zstd": zstd}[encoding].compress(b" " * (128 * _MEGABYTE)) * 8


def _packed_body(encoding):
    headers = {"Content-Encoding": encoding}
    return lambda rig, dialect: (_asking(dialect)[0], _packed_gigabyte(encoding), headers)


def _deep(levels):
    def attempt(rig, dialect):
        path, body = _asking(dialect)
        return path, b'{"deep":%b%b,%b' % (b"[" * levels, b"]" * levels, body[1:])

    return attempt


def _many_tools(rig, dialect):
    return request(dialect, dialect, "Hi", tools=[_TOOL] * 20_000)


def _many_messages(rig, dialect):
    return request(dialect, dialect, [DIALECTS[dialect].user("a")] * 100_001)


def _many_values(rig, dialect):
    path, body = _asking(dialect)
    return path, b'{"tools":[%b""],%b' % (b'"",' * 20_000_000, body[1:])


def _endless_reply(opening, filler):
    """`opening` and `filler` are functions of the dialect."""

    async def answer(asked):
        piece = filler(asked.dialect)
        piece *= _MEGABYTE // len(piece)
        await asked.write(opening(asked.dialect))
        while True:
            await asked.write(piece)

    return _answered_by(answer)


def _text_frame(dialect):
    frames = spelt(dialect, Say("@@@@@"), stream=True)
    return next(frame for frame in frames if b"@@@@@" in frame).replace(b"@@@@@", b"word " * 200)


def _answered_by(answer):
    def attempt(rig, dialect):
        rig.backend.answer = answer
        return _asking(dialect)

    return attempt


def _line_opening(dialect):
    return b'{"model": "' if dialect == "ollama" else b'data: {"model": "'


# For each: what to send, and the status and words of the refusal.
LIMITS = {
    "declared body": (_endless_body({"Content-Length": str(1 << 30)}), 413, "--max-body-bytes"),
    "chunked body": (_endless_body({}), 413, "--max-body-bytes"),
    "gzip body": (_packed_body("gzip"), 413, "--max-body-bytes"),
    "zstd body": (_packed_body("zstd"), 413, "--max-body-bytes"),
    "129 levels": (_deep(129), 400, "128 levels"),
    "ten million levels": (_deep(10_000_000), 400, "128 levels"),
    "tools": (_many_tools, 400, "2048 tools"),
    "messages": (_many_messages, 400, "100000 entries"),
    "values": (_many_values, 400, "1000000 values"),
    "endless line": (_endless_reply(_line_opening, lambda _: b"a"), 502, "32 MiB"),
    "endless stream": (_endless_reply(lambda _: b"", _text_frame), 502, "64 MiB"),
    "endless whole reply": (_endless_reply(lambda _: b'[{"a": "', lambda _: b"a"), 502, "64 MiB"),
    "silence": (_answered_by(lambda asked: asyncio.Future()), 504, "silent"),
}
