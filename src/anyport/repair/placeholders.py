"""Tells the blanks of a template from real arguments, by their shape."""

import re
from collections.abc import Callable, Collection, Sequence

from anyport.core.json import Json, json_object

_SCALARS = ("string", "integer", "number", "boolean")
_ELLIPSIS = re.compile(r"[<\[]?(?:\.\.\.|…)[>\]]?")
_ANGLED = re.compile(r"<([^\W\d][\w /'.,-]{0,60})>")
_NAMED_BLANK = re.compile(r"\{\{? ?[\w -]+ ?\}\}?|\[[\w -]+\]|<[\w -]+>|[A-Z]+(?:_[A-Z]+)+")
_STOCK = re.compile(r"str|string|value\d|(?:\.?/)?path/to/[\w./-]*")


def is_definition(arguments: Json, declared: Collection[str]) -> bool:
    """Whether these are a tool's parameters as a schema describes them, and not their values."""
    if "properties" in arguments and "properties" not in declared:
        return True
    if "type" not in declared and arguments.get("type") == "object":
        return True
    members = [json_object(v) if isinstance(v, str) else v for v in arguments.values()]
    return bool(members) and all(
        isinstance(member, dict) and member.get("type") in _SCALARS for member in members
    )


def has_placeholder(
    arguments: Json, required: Sequence[str], was_seen: Callable[[str], bool]
) -> bool:
    """A value that `was_seen` in the conversation is real, whatever it looks like."""
    texts = {key: value for key, value in arguments.items() if isinstance(value, str) and value}
    all_angled = all(_ANGLED.fullmatch(value) for value in texts.values())
    for key, value in texts.items():
        if len(value) > 80:
            continue
        if angled := _ANGLED.fullmatch(value):
            # `<b>` beside a real path is HTML; `<your folder>` is a blank in any company.
            wordy = not angled[1].isascii() or re.search(r"\w \w", angled[1])
            leads = key in required[:1] and "_" in angled[1]
            if (wordy or all_angled or leads) and not was_seen(angled[1]):
                return True
        if _is_blank_for(key, value) and not was_seen(value):
            return True
    return False


def _is_blank_for(key: str, value: str) -> bool:
    if _ELLIPSIS.fullmatch(value) or _STOCK.fullmatch(value):
        return True
    words = re.findall(r"[^\W_]+", value.lower())
    return bool(_NAMED_BLANK.fullmatch(value)) and key.lower().rpartition("_")[2] in words
