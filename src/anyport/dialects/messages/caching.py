"""Cache breakpoints. Without them this API caches nothing, and it refuses more than four."""

from anyport.core.json import Json
from anyport.core.notes import Notes
from anyport.core.parts import Result
from anyport.core.profile import Profile
from anyport.core.request import Request
from anyport.dialects.markers import MARKER, drop_markers, marked_blocks
from anyport.dialects.messages.wire import NAME

MAX_BREAKPOINTS = 4


def place_breakpoints(body: Json, request: Request, profile: Profile, notes: Notes) -> None:
    if MARKER in profile.dropped_fields:
        drop_markers(body, notes)
        return
    automatic = bytes(body.get(MARKER, b"null")) != b"null"  # the API then adds one itself
    markers = _count(request)
    if markers + automatic > MAX_BREAKPOINTS:
        _keep_only(body, MAX_BREAKPOINTS - automatic)
        notes.add("cache_markers_dropped", f"The backend takes at most {MAX_BREAKPOINTS}.")
    elif not markers and request.dialect != NAME:
        _mark(body)
        notes.add("cache_markers_added", "The client's protocol cannot ask for caching.")


def _count(request: Request) -> int:
    parts = [*request.system, *[part for item in request.items for part in item.parts]]
    parts += [inner for part in parts if type(part) is Result for inner in part.content]
    marked_tools = [tool for tool in request.tools if MARKER in tool.unknown_fields(NAME)]
    return len([part for part in parts if part.cache]) + len(marked_tools)


def _mark(body: Json) -> None:
    """Mark what the next turn will send again: the preamble, and the whole history.

    The end of the last request is marked too, as the API looks back only twenty blocks for it.
    """
    asked = [m for m in body["messages"] if isinstance(m, dict) and m["role"] == "user"]
    for blocks in (body.get("system") or body.get("tools"), *[m["content"] for m in asked[-2:]]):
        if blocks and isinstance(blocks[-1], dict):
            blocks[-1][MARKER] = {"type": "ephemeral"}


def _keep_only(body: Json, allowed: int) -> None:
    """Keep the first, which covers the preamble, and the last ones, which cover the most."""
    for block in marked_blocks(body)[1 : 1 - allowed]:
        del block[MARKER]
