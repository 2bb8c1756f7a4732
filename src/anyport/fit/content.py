"""Replaces or moves the parts that a backend cannot take."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from anyport.core.items import Item
from anyport.core.notes import Notes
from anyport.core.parts import Media, Opaque, Part, Reasoning, Result, Text
from anyport.core.profile import Profile
from anyport.core.source import revise

_SPECIAL = frozenset({Media, Opaque})


def fit_content(items: Sequence[Item], profile: Profile, native: bool, notes: Notes) -> list[Item]:
    kinds = _kinds_in(items)
    if not profile.reasoning_field and Reasoning in kinds:
        notes.add("reasoning_dropped", "The backend does not take past reasoning.")
    if _SPECIAL.isdisjoint(kinds):
        return list(items)
    fitted = []
    for item in items:
        if _SPECIAL.isdisjoint(item.kinds):
            fitted.append(item)
        elif parts := _fit_parts(item.parts, item, profile, native, notes):
            fitted.append(item if parts == item.parts else revise(item, parts=parts))
    return fitted


def _kinds_in(items: Sequence[Item]) -> set[type]:
    return set().union(*set(map(attrgetter("kinds"), items)))


def _fit_parts(
    parts: Iterable[Part], item: Item, profile: Profile, native: bool, notes: Notes
) -> tuple[Any, ...]:
    fitted: list[Part] = []
    for part in parts:
        if type(part) is Result:
            content = _fit_parts(part.content, item, profile, native, notes)
            fitted.append(part if content == part.content else revise(part, content=content))
        elif type(part) is Media and (reason := _why_not(part, item, profile)):
            kind = "image" if part.is_image else part.media_type
            notes.add("media_replaced", f"A placeholder stands for {kind} content: {reason}.")
            fitted.append(Text(f"[{kind} omitted: {reason}]", cache=part.cache))
        elif type(part) is Opaque and part.type == "additional_tools" and not native:
            continue  # its tools are in the tool list
        elif type(part) is Opaque and not (part.source and part.source.dialect == profile.dialect):
            notes.add("part_dropped", f"The backend's protocol has no {part.type[:40]}.")
        else:
            fitted.append(part)
    return tuple(fitted)


def _why_not(media: Media, item: Item, profile: Profile) -> str:
    if not (profile.images if media.is_image else profile.documents):
        return f"this model cannot {'see images' if media.is_image else 'read it'}"
    if media.url and not profile.media_urls:
        return "this model cannot open a URL"
    is_own = media.source and media.source.dialect == profile.dialect
    if item.role not in ("user", "tool") and not is_own:
        return "this model takes it only from the user"
    return ""


def move_result_media(items: list[Item], profile: Profile, notes: Notes) -> list[Item]:
    """Put the images of a batch of results into one user message after all of them."""
    if profile.result_media or Media not in _kinds_in(items):
        return items
    fitted: list[Item] = []
    moved: list[Part] = []
    for position, item in enumerate(items, 1):
        if item.role == "tool" and Media in item.kinds:
            fitted.append(
                revise(item, parts=tuple([_without_media(r, moved) for r in item.results]))
            )
        else:
            fitted.append(item)
        if moved and (position == len(items) or items[position].role != "tool"):
            notes.add("media_moved", "Images of tool results follow in a user message.")
            fitted.append(Item("user", (Text("Attached to the tool results above:"), *moved)))
            moved = []
    return fitted


def _without_media(result: Result, moved: list[Part]) -> Result:
    media = [part for part in result.content if type(part) is Media]
    if not media:
        return result
    moved += media
    rest = tuple([part for part in result.content if type(part) is not Media])
    return revise(result, content=rest or (Text("[The result is attached below.]"),))
