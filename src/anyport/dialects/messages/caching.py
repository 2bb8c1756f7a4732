"""Cache breakpoints. Without them this API caches nothing, and it refuses more than four."""

from collections.abc import Iterator
from typing import Any

from anyport.core.json import ANY, Json, dumps, parse
from anyport.core.notes import Notes
from anyport.core.parts import Result
from anyport.core.profile import Profile
from anyport.core.request import Request
from anyport.dialects.messages.wire import NAME

MAX_BREAKPOINTS = 4
_MARKER = "cache_control"


def place_breakpoints(body: Json, request: Request, profile: Profile, notes: Notes) -> None:
    automatic = bytes(body.get(_MARKER, b"null")) != b"null"  # the API then adds one itself
    markers = _count(request)
    if _MARKER in profile.dropped_fields:
        if markers:
            for block in _marked_blocks(body):
                del block[_MARKER]
            notes.add("cache_markers_dropped", "The backend takes none.")
    elif markers + automatic > MAX_BREAKPOINTS:
        _keep_only(body, MAX_BREAKPOINTS - automatic)
        notes.add("cache_markers_dropped", f"The backend takes at most {MAX_BREAKPOINTS}.")
    elif not markers and request.dialect != NAME:
        _mark(body)
        notes.add("cache_markers_added", "The client's protocol cannot ask for caching.")


def _count(request: Request) -> int:
    parts = [*request.system, *[part for item in request.items for part in item.parts]]
    parts += [inner for part in parts if type(part) is Result for inner in part.content]
    marked_tools = [tool for tool in request.tools if _MARKER in tool.unknown_fields(NAME)]
    return len([part for part in parts if part.cache]) + len(marked_tools)


def _mark(body: Json) -> None:
    """Mark what the next turn will send again: the preamble, and the whole history.

    The end of the last request is marked too, as the API looks back only twenty blocks for it.
    """
    asked = [m for m in body["messages"] if isinstance(m, dict) and m["role"] == "user"]
    for blocks in (body.get("system") or body.get("tools"), *[m["content"] for m in asked[-2:]]):
        if blocks and isinstance(blocks[-1], dict):
            blocks[-1][_MARKER] = {"type": "ephemeral"}


def _keep_only(body: Json, allowed: int) -> None:
    """Keep the first, which covers the preamble, and the last ones, which cover the most."""
    for block in _marked_blocks(body)[1 : 1 - allowed]:
        del block[_MARKER]


def _marked_blocks(body: Json) -> list[Json]:
    """Parses the raw parts of `body` in place, so that the blocks can be changed."""
    sections = [name for name in ("tools", "system", "messages") if name in body]
    body.update({name: parse(dumps(body[name]), ANY, name) for name in sections})
    return [block for name in sections for block in _marked(body[name])]


def _marked(blocks: Any) -> Iterator[Json]:
    for block in blocks if isinstance(blocks, list) else ():
        if isinstance(block, dict):
            yield from _marked(block.get("content"))
            if block.get(_MARKER):
                yield block
