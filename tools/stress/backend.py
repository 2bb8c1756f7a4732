"""A mock backend of each dialect, which answers as the running check tells it to."""

import json
import socket
import struct
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from types import SimpleNamespace

from aiohttp import web

from tests.support.script import Say, Seen
from tests.support.sdks import DIALECTS

WIRES = {name: import_module(f"tests.support.wires.{name}") for name in DIALECTS}
_WINDOW = 100_000_000


def model_on(dialect):
    """The name that picks the backend of this dialect."""
    return f"on-{dialect}"


def spelt(dialect, say, stream):
    """A reply as frames. A whole one has only one."""
    body = {"stream_options": {"include_usage": True}, "include": ["reasoning.encrypted_content"]}
    body["generationConfig"] = {"thinkingConfig": {"includeThoughts": True}}
    seen = Seen(model_on(dialect), stream, path="?alt=sse", body=body)
    wire = WIRES[dialect]
    return wire.stream(say, seen) if stream else [json.dumps(wire.whole(say, seen)).encode()]


class Asked:
    """One request for a model. Its reply ends when the function that answers it returns."""

    def __init__(self, dialect, http):
        self.dialect = dialect
        self.http = http
        self.response = web.StreamResponse()

    async def read(self):
        """In plain terms. Raises what a strict server would refuse."""
        body = await self.http.json()
        return WIRES[self.dialect].read(self.http.path, self.http.headers, body)

    async def write(self, *frames):
        await self.response.prepare(self.http)
        for frame in frames:
            await self.response.write(frame)

    async def say(self, say, stream=True):
        await self.write(b"".join(spelt(self.dialect, say, stream)))

    def reset(self):
        if transport := self.http.transport:
            at_once = struct.pack("ii", 1, 0)
            transport.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, at_once
            )
            transport.abort()


async def say_hello(asked):
    while await asked.http.content.readany():
        pass
    await asked.say(Say("Hello."))


class Backend:
    def __init__(self):
        self.answer = say_hello
        self.busy = 0  # requests that are being answered
        self._runners = {}

    def config(self):
        return "".join(
            f'[backends.{name}]\nurl = "http://127.0.0.1:{runner.addresses[0][1]}"\n'
            f'dialect = "{name}"\n'
            for name, runner in self._runners.items()
        )

    def hang_up(self):
        """Close the connections that the proxy keeps for its next request."""
        for runner in self._runners.values():
            for connection in runner.server.connections:
                connection.force_close()

    async def start(self):
        for dialect in DIALECTS:
            app = web.Application(client_max_size=1 << 30)
            app.router.add_route("*", "/{path:.*}", self._handler(dialect))
            runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05)
            self._runners[dialect] = runner
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()

    async def stop(self):
        for runner in self._runners.values():
            await runner.cleanup()

    def _handler(self, dialect):
        wire = WIRES[dialect]
        catalog = SimpleNamespace(models=[model_on(dialect)], window=_WINDOW)

        async def handle(http):
            if wire.generates(http.path):
                return await self._generate(Asked(dialect, http))
            body = None
            with suppress(ValueError):
                body = await http.json()
            page = wire.discover(catalog, http.method, http.path, body)
            return web.json_response(page, status=404 if page is None else 200)

        return handle

    async def _generate(self, asked):
        self.busy += 1
        try:
            with suppress(ConnectionError):
                await self.answer(asked)
        finally:
            self.busy -= 1
        return asked.response


@asynccontextmanager
async def mock_backend():
    backend = Backend()
    try:
        await backend.start()
        yield backend
    finally:
        await backend.stop()
