"""aiohttp's end of a connection to a backend, made for replies of many small chunks.

It leans on private parts of `ResponseHandler`, which is why pyproject.toml caps aiohttp's version.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

from aiohttp import ClientPayloadError, StreamReader, TCPConnector
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpProcessingError


class _Tap(NamedTuple):
    content: StreamReader
    take: Callable[[bytes], bool]
    done: asyncio.Future[None]


class Receiver(ResponseHandler):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(loop)
        self._tap: _Tap | None = None
        self._deadline: float | None = None
        self._watchdog: asyncio.TimerHandle | None = None

    async def tap(self, content: StreamReader, take: Callable[[bytes], bool]) -> None:
        """Give `take` what arrives, until it answers False. Raises what it raises.

        It runs in the socket's callback: waking a task costs more than translating a chunk. The
        tap may end early. The rest, the end or a failure included, is then in `content`.
        """
        done = self._loop.create_future()
        self._tap = tap = _Tap(content, take, done)
        try:
            self._offer(tap)
            await done
        finally:
            if self._tap is tap:
                self._tap = None

    def data_received(self, data: bytes) -> None:
        ResponseHandler.data_received(self, data)
        if self._tap:
            self._offer(self._tap)

    def connection_lost(self, exc: BaseException | None) -> None:
        if self._watchdog:
            self._watchdog.cancel()
        super().connection_lost(exc)
        self._end_tap()

    def set_exception(self, exc: BaseException, *cause: Any) -> None:
        super().set_exception(exc, *cause)
        # aiohttp does not tell the reader of a body that its chunks have turned to garbage.
        if isinstance(exc, HttpProcessingError) and self._payload and not self._payload.is_eof():
            self._payload.set_exception(ClientPayloadError())

    def resume_reading(self, resume_parser: bool = True) -> None:
        if self._reading_paused:  # aiohttp would run its parser again for each chunk that is read
            super().resume_reading(resume_parser)

    def _offer(self, tap: _Tap) -> None:
        content, take, _ = tap
        try:
            is_flowing = self.transport and not (self._reading_paused or content._exception)
            if not is_flowing or (content._buffer and not take(arrived(content))) or content._eof:
                self._end_tap()
        except Exception as error:
            self._end_tap(error)

    def _end_tap(self, error: Exception | None = None) -> None:
        tap, self._tap = self._tap, None
        if tap is None or tap.done.done():
            return
        if error:
            tap.done.set_exception(error)
        else:
            tap.done.set_result(None)

    # aiohttp sets a new timer for each read. One timer that looks at a deadline will do.

    def _reschedule_timeout(self) -> None:
        if seconds := self._read_timeout:
            self._deadline = monotonic() + seconds
            self._watchdog = self._watchdog or self._loop.call_later(seconds, self._check_deadline)

    def _drop_timeout(self) -> None:
        self._deadline = None

    def _check_deadline(self) -> None:
        self._watchdog = None
        if self._deadline is None:
            return
        if (left := self._deadline - monotonic()) > 0.001:
            self._watchdog = self._loop.call_later(left, self._check_deadline)
        else:
            self._on_read_timeout()
            self._end_tap()


def arrived(content: StreamReader) -> bytes:
    """All that is buffered, which `read_nowait` would collect one HTTP chunk at a time."""
    if content._buffer_offset or content._protocol._reading_paused:
        return content.read_nowait()
    data = b"".join(content._buffer)
    content._buffer.clear()
    content._size, content._cursor = 0, content._cursor + len(data)
    if content._http_chunk_splits:
        content._http_chunk_splits.clear()
    return data


def new_pool() -> TCPConnector:
    """Its connections are Receivers."""
    pool = TCPConnector(limit=0)
    pool._factory = partial(Receiver, loop=asyncio.get_running_loop())  # type: ignore[assignment]
    return pool
