"""Handles a response's bytes in the callback that receives them.

Waking a task through the dozen frames of a turn costs more than translating a chunk does.
"""

import asyncio
from collections.abc import Callable
from time import monotonic

from aiohttp import ClientResponse
from aiohttp.client_proto import ResponseHandler


async def tap(response: ClientResponse, take: Callable[[bytes], bool]) -> None:
    """Give `take` what arrives, until it answers False or the body ends. Raises what it raises.

    Whatever is left, the end or a failure of the connection included, is still there to read.
    """
    connection, content = response.connection, response.content
    if connection is None or content.is_eof() or content.exception():
        return
    handler, transport = connection.protocol, connection.transport
    if handler is None or transport is None:
        return
    if (data := content.read_nowait()) and not take(data):
        return
    if content.is_eof():
        return
    tapped = _Tap(response, handler, transport, take)
    try:
        await tapped.done
    finally:
        tapped.remove()


class _Tap(asyncio.Protocol):
    def __init__(
        self,
        response: ClientResponse,
        handler: ResponseHandler,
        transport: asyncio.Transport,
        take: Callable[[bytes], bool],
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self.done: asyncio.Future[None] = self._loop.create_future()
        self._content, self._handler, self._transport = response.content, handler, transport
        self._take = take
        self._is_in_place = True
        # aiohttp sets a new timer for every read. One that looks at the clock will do.
        self._silence, handler.read_timeout = handler.read_timeout, None
        self._heard = monotonic()
        self._timer: asyncio.TimerHandle | None = None
        handler.start_timeout()
        self._watch()
        transport.set_protocol(self)

    def data_received(self, data: bytes) -> None:
        content = self._content
        self._heard = monotonic()
        self._handler.data_received(data)
        try:
            has_ended = content.is_eof() or content.exception()
            if has_ended or ((body := content.read_nowait()) and not self._take(body)):
                self.remove()
        except Exception as error:
            self.remove(error)

    def eof_received(self) -> bool | None:
        self.remove()
        return self._handler.eof_received()  # type: ignore[func-returns-value]

    def connection_lost(self, exc: Exception | None) -> None:
        self.remove()
        self._handler.connection_lost(exc)

    def pause_writing(self) -> None:
        self._handler.pause_writing()

    def resume_writing(self) -> None:
        self._handler.resume_writing()

    def remove(self, error: Exception | None = None) -> None:
        if not self._is_in_place:
            return
        self._is_in_place = False
        if self._timer:
            self._timer.cancel()
        if not self._transport.is_closing():
            self._transport.set_protocol(self._handler)
        if not self._content.is_eof():
            self._handler.read_timeout = self._silence
            self._handler.start_timeout()
        if self.done.done():
            return
        if error:
            self.done.set_exception(error)
        else:
            self.done.set_result(None)

    def _watch(self) -> None:
        if self._silence is None:
            return
        if (left := self._heard + self._silence - monotonic()) > 0.001:
            self._timer = self._loop.call_later(left, self._watch)
        else:
            self.remove(TimeoutError())
