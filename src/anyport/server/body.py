"""Reads a request's body, within the size limit."""

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

from anyport.core.errors import ProxyError
from anyport.server.state import pipeline_of

_ENCODINGS = ("identity", "gzip", "deflate", "zstd")


async def read_body(http: web.Request) -> bytes:
    limit = pipeline_of(http).settings.max_body_bytes
    encoding = http.headers.get("content-encoding", "identity").lower()
    if encoding not in _ENCODINGS:
        message = f"The request's encoding ({encoding[:20]}) is not supported; use gzip or zstd."
        raise ProxyError(415, "unsupported_encoding", message)
    if (http.content_length or 0) > limit:
        raise _too_large(limit)
    pieces: list[bytes] = []
    size = 0
    try:
        # aiohttp's own limit lets a small compressed body swell far past it first.
        while data := await http.content.readany():
            pieces.append(data)
            size += len(data)
            if size > limit:
                raise _too_large(limit)
    except (web.RequestPayloadError, HttpProcessingError):
        message = f"The request's body is damaged: it cannot be read as {encoding}."
        raise ProxyError(400, "invalid_request", message) from None
    return b"".join(pieces).removeprefix(b"\xef\xbb\xbf")


def _too_large(limit: int) -> ProxyError:
    message = f"The request is larger than {limit} bytes, the limit set by --max-body-bytes."
    return ProxyError(413, "request_too_large", message)
