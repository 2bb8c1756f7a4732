"""Server-sent events and NDJSON. Frames are cut as bytes, so split characters survive."""

from typing import Any

from anyport.core.errors import ProxyError
from anyport.core.json import dumps

MAX_FRAME_BYTES = 32 << 20
_ENDS = (b"}\n\n", b"data: [DONE]\n\n")


def sse(value: Any, event: bytes = b"") -> bytes:
    # A Raw that a backend sent pretty-printed would break the frame. Inside JSON strings line
    # breaks are always escaped, so those that remain are only white space.
    data = dumps(value).replace(b"\n", b"").replace(b"\r", b"")
    return b"event: %b\ndata: %b\n\n" % (event, data) if event else b"data: %b\n\n" % data


def ndjson(value: Any) -> bytes:
    return dumps(value).replace(b"\n", b"").replace(b"\r", b"") + b"\n"


class Lines:
    """Cuts a stream into the payloads of NDJSON."""

    def __init__(self) -> None:
        self._unfinished = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        return [line for line in self._lines(data) if line.strip()]

    def close(self) -> list[bytes]:
        """What a stream that ends without a line break still holds."""
        return self.feed(b"\n\n")

    def _lines(self, data: bytes) -> list[bytes]:
        lines = data.split(b"\n")
        rest = lines.pop()
        if lines and self._unfinished:
            lines[0] = bytes(self._unfinished + lines[0])
            self._unfinished.clear()
        if rest:
            self._unfinished += rest
            _check_size(len(self._unfinished))
        return lines


class ServerSentEvents(Lines):
    """Cuts a stream into the `data:` payloads of its events."""

    def __init__(self) -> None:
        super().__init__()
        self._data: list[bytes] = []
        self._size = 0

    def feed(self, data: bytes) -> list[bytes]:
        pending = self._data
        if not (pending or self._unfinished) and data.endswith(_ENDS) and data[:6] == b"data: ":
            whole_events = data[6:-2].split(b"\n\ndata: ")
            if data.count(b"\n") == 2 * len(whole_events):  # as nearly every read is
                return whole_events
        payloads: list[bytes] = []
        for line in self._lines(data):
            if line.startswith(b"data:"):
                if pending and pending[-1].endswith(b"}") and line[5:].lstrip()[:1] in b"{[":
                    payloads.append(b"\n".join(pending))  # it left out the empty line
                    pending.clear()
                    self._size = 0
                elif pending:
                    self._size += len(line)
                    _check_size(self._size)
                pending.append(line[5:].strip())
            elif pending and (not line or line == b"\r"):
                if payload := b"\n".join(pending):
                    payloads.append(payload)
                pending.clear()
                self._size = 0
            elif line.startswith(b"error:"):  # older llama.cpp builds report failures so
                payloads.append(b'{"error":%b}' % line[6:].strip())
            elif line.startswith(b"{") or (pending and line.startswith((b" ", b"}"))):
                self._size += len(line)  # Google reports a failure as bare JSON, over several lines
                _check_size(self._size)
                pending.append(line)
        return payloads


def _check_size(size: int) -> None:
    if size > MAX_FRAME_BYTES:
        message = f"The backend sent an event of more than {MAX_FRAME_BYTES >> 20} MiB."
        raise ProxyError(502, "bad_backend_reply", message)
