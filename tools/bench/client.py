"""Sends a request to a proxy and notes when each part of the answer arrives."""

import json
import time
from dataclasses import dataclass

import aiohttp

from tools.bench.dialects import DIALECTS, Answer
from tools.bench.script import WrongAnswer, dumps

KEY = "sk-bench-not-a-secret"
_HEADERS = {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"}


@dataclass(frozen=True)
class Exchange:
    dialect: object
    request_bytes: int
    sent: int
    pieces: list[tuple[int, bytes]]  # each with its time of arrival, in ns
    is_stream: bool

    @property
    def milliseconds(self):
        return (self.pieces[-1][0] - self.sent) / 1e6

    def answer(self):
        *_, (_, answer) = self.progress()
        return answer

    def progress(self):
        """The answer as it grows, with the time of each step."""
        answer = Answer()
        for arrived, payload in self._payloads():
            self.dialect.read(json.loads(payload), answer)
            yield arrived, answer

    def _payloads(self):
        if not self.is_stream:
            yield self.pieces[-1][0], b"".join(piece for _, piece in self.pieces)
            return
        rest = b""
        for arrived, piece in self.pieces:
            *lines, rest = (rest + piece).split(b"\n")
            payloads = (line.removeprefix(b"data:").strip() for line in lines)  # SSE or NDJSON
            yield from ((arrived, payload) for payload in payloads if payload.startswith(b"{"))


class Client:
    def __init__(self, url, dialect):
        self.dialect = DIALECTS[dialect]
        version = {"anthropic-version": "2023-06-01"} if dialect == "messages" else {}
        self._http = aiohttp.ClientSession(url, headers=_HEADERS | version)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self._http.close()

    async def send(self, history, *, system="", tools=(), stream=True):
        path, body = self.dialect.request(system, tools, history, stream)
        data = dumps(body).encode()
        sent = time.monotonic_ns()
        async with self._http.post(path, data=data) as response:
            if response.status != 200:
                raise WrongAnswer(f"HTTP {response.status}: {await response.text():.500}")
            pieces = [(time.monotonic_ns(), piece) async for piece in response.content.iter_any()]
        return Exchange(self.dialect, len(data), sent, pieces, stream)
