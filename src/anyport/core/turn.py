"""Everything known about one request, from its arrival to its last byte."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, Protocol

from anyport.core.errors import ProxyError
from anyport.core.events import Event, Usage
from anyport.core.notes import Notes
from anyport.core.request import Request

# `side` is any other call that a client makes for itself; `curator` is our context model's.
Kind = Literal["main", "title", "subagent", "compaction", "side", "curator"]

_ids = count(1)


@dataclass(slots=True)
class Attempt:
    """One request to one backend."""

    backend: str
    model: str
    window: int | None = None
    url: str = ""
    sent: bytes = b""
    received: list[bytes] = field(default_factory=list)
    headers: list[tuple[str, str]] = field(default_factory=list)  # those to pass to the client
    error: ProxyError | None = None
    # Takes a batch to the client at once, while the backend's generator waits. If it answers
    # False it has done nothing, and the batch must be yielded.
    express: Callable[[list[Event]], bool] | None = None


class Outlet(Protocol):
    """A client's stream."""

    async def send(self, events: list[Event]) -> None:
        """Waits while the client is behind. Raises ConnectionError if it has left."""

    def is_ready(self) -> bool:
        """Whether `write_now` may be used in place of `send`."""

    def write_now(self, events: list[Event]) -> None: ...


@dataclass(slots=True, eq=False)
class Turn:
    request: Request  # as the client sent it
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # credentials: never show
    path: str = ""
    received: bytes = field(default=b"", repr=False)
    client: str = ""
    conversation: str = ""  # the client's own id for it, if it has one
    kind: Kind = "main"
    id: int = field(default_factory=_ids.__next__)

    attempts: list[Attempt] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    events: list[Event] = field(default_factory=list, repr=False)  # what the client got so far
    sent: list[bytes] = field(default_factory=list, repr=False)
    outlet: Outlet | None = field(default=None, repr=False)
    usage: Usage | None = None
    error: ProxyError | None = None
    repair_reason: str = ""
    agent_path: str = ""
    session: str = ""  # the transcript that it belongs to

    arrived: float = field(default_factory=time.time)
    started: float = field(default_factory=time.monotonic)
    first_content: float | None = None
    ended: float | None = None

    @property
    def attempt(self) -> Attempt:
        """The attempt under way, or the last one."""
        return self.attempts[-1]
