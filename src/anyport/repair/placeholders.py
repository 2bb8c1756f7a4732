"""Tells the blanks of a template from real arguments, by their shape."""

import re
from collections.abc import Callable

from anyport.core.json import Json

_ELLIPSIS = re.compile(r"[<\[]?(?:\.\.\.|…)[>\]]?")
_ANGLED = re.compile(r"<([^\W\d][\w /'.,-]{0,60})>")
_NAMED_BLANK = re.compile(r"\{\{? ?[\w -]+ ?\}\}?|\[[\w -]+\]|<[\w -]+>|[A-Z]+(?:_[A-Z]+)+")
_STOCK = re.compile(r"string|value\d|(?:\.?/)?path/to/[\w./-]*")


def has_placeholder(arguments: Json, was_seen: Callable[[str], bool]) -> bool:
    """A value that `was_seen` in the conversation is real, whatever it looks like."""
    texts = {key: value for key, value in arguments.items() if isinstance(value, str) and value}
    all_angled = all(_ANGLED.fullmatch(value) for value in texts.values())
    for key, value in texts.items():
        if len(value) > 80:
            continue
        if angled := _ANGLED.fullmatch(value):
            # `<b>` beside a real path is HTML; `<your folder>` is a blank in any company.
            wordy = not angled[1].isascii() or re.search(r"\w \w", angled[1])
            leads = key == next(iter(texts)) and "_" in angled[1]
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
