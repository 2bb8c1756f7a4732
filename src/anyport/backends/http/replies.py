"""Turns an HTTP response into events, or into an error."""

from itertools import groupby
from typing import Any

from aiohttp import ClientResponse
from msgspec.structs import replace

from anyport.backends.base import Batches
from anyport.backends.http.connection import MAX_REPLY_BYTES, read_whole, too_large
from anyport.backends.http.probes import still_loading
from anyport.core.errors import BadField, ProxyError
from anyport.core.events import Event, TextDelta
from anyport.core.json import check_text
from anyport.core.turn import Attempt
from anyport.dialects.base import Dialect
from anyport.dialects.framing import Lines, ServerSentEvents
from anyport.dialects.refusals import read_refusal

_STREAM_OPENINGS = (b"data:", b"event:", b":", b"id:", b"retry:")
_BACKLOG = 32  # events in one read
_BOM = b"\xef\xbb\xbf"


async def check_status(response: ClientResponse, attempt: Attempt) -> None:
    if (encoding := response.headers.get("content-encoding", "identity")).lower() != "identity":
        problem = f"compressed its reply ({encoding[:20]}) although it was asked not to"
        raise _unreadable(problem)
    if 300 <= response.status < 400:
        target = response.headers.get("location", "elsewhere").partition("?")[0][:200]
        raise _unreadable(f"redirects to {target}; give that address as the backend")
    if response.status >= 400:
        body = await read_whole(response)
        attempt.received.append(body)
        error = read_refusal(body, response.status)
        if response.status == 503 and "loading" in error.message.lower():
            error = still_loading()
        error.retry_after = response.headers.get("retry-after") or error.retry_after
        raise error


async def read_events(response: ClientResponse, dialect: Dialect, attempt: Attempt) -> Batches:
    """The bytes decide how to read them: servers mislabel streams, and ignore `stream`."""
    content, reader = response.content, dialect.reader()
    data = b""
    while len(data.lstrip()) < 8 and len(data) < 65536 and (more := await content.readany()):
        data += more
    opening = data.removeprefix(_BOM).lstrip()
    is_sse = opening.startswith(_STREAM_OPENINGS)
    events: list[Event] = []
    try:
        if not (is_sse or (dialect.framing == "ndjson" and opening.startswith(b'{"'))):
            body = opening + await read_whole(response)
            attempt.received.append(body)
            if not body:
                return
            if not body.startswith((b"{", b"[")):
                what = "a web page" if body.startswith(b"<") else "plain text"
                raise _unreadable(f"answered with {what} instead of a model's reply")
            check_text(body)
            reader.whole(body, events)
            yield events
            return
        frames, data, size = ServerSentEvents() if is_sse else Lines(), opening, 0
        record, decode = attempt.received.append, reader.frame
        while data:
            record(data)
            if (size := size + len(data)) > MAX_REPLY_BYTES:
                raise too_large()
            payloads = frames.feed(data)
            check_text(b"".join(payloads))
            for payload in payloads:
                decode(payload, events)
            if payloads and payloads[-1] == b"[DONE]":
                break  # some servers leave the connection open
            if events:
                yield _joined(events) if len(events) > _BACKLOG else events
                events = []
            data = await content.readany()
        try:
            for payload in frames.close():
                check_text(payload)
                decode(payload, events)
        except BadField:
            pass  # half a frame: the stream was cut, which the missing Finish will show
        reader.close(events)
        yield _joined(events) if len(events) > _BACKLOG else events
    except ProxyError as error:
        if events:
            yield events
        if isinstance(error, BadField):
            raise _unreadable(f"sent a reply that is not valid {dialect.name} JSON") from None
        raise


def _joined(events: list[Event]) -> list[Event]:
    """When we fall behind a backend, fewer and longer deltas let every later stage catch up."""
    joined: list[Event] = []
    for kind, group in groupby(events, type):
        run: list[Any] = list(group)
        if kind is TextDelta and len({(delta.choice, delta.block) for delta in run}) == 1:
            slices = [run[start : start + _BACKLOG] for start in range(0, len(run), _BACKLOG)]
            run = [replace(part[0], text="".join([d.text for d in part])) for part in slices]
        joined += run
    return joined


def _unreadable(problem: str) -> ProxyError:
    return ProxyError(502, "bad_backend_reply", f"The backend {problem}.")
