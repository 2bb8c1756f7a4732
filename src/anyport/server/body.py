"""Reads a request's body, within the size limit."""

import io
import sys
import zlib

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
    size, content = 0, http.content
    try:
        while not content.at_eof():
            pieces.append(data := await content.readany())
            size += len(data)
            if size > limit:
                raise _too_large(limit)
    except (web.RequestPayloadError, HttpProcessingError):
        raise _damaged("HTTP") from None
    body = b"".join(pieces)
    if body and encoding != "identity":
        body = _unpacked(body, encoding, limit + 1)
        if len(body) > limit:
            raise _too_large(limit)
    return body.removeprefix(b"\xef\xbb\xbf")


def _unpacked(body: bytes, encoding: str, most: int) -> bytes:
    """aiohttp would go on unpacking a body that we have refused, while every other turn waits."""
    import gzip

    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    packed, is_gzip = io.BytesIO(body), encoding == "gzip"
    try:
        if encoding == "deflate":
            return zlib.decompressobj().decompress(body, most)
        with gzip.GzipFile(fileobj=packed) if is_gzip else zstd.ZstdFile(packed) as opened:
            return opened.read(most)
    except (OSError, EOFError, zlib.error, zstd.ZstdError):
        raise _damaged(encoding) from None


def _damaged(encoding: str) -> ProxyError:
    message = f"The request's body is damaged: it cannot be read as {encoding}."
    return ProxyError(400, "invalid_request", message)


def _too_large(limit: int) -> ProxyError:
    message = f"The request is larger than {limit} bytes, the limit set by --max-body-bytes."
    return ProxyError(413, "request_too_large", message)
