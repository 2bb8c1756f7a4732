"""JSON values, also with the habits of Python, JavaScript and Gemma."""

import math
import re
from collections.abc import Callable
from typing import Any

from anyport.syntaxes.cursor import Cursor, Step, Unreadable, read_all
from anyport.syntaxes.strings import QUOTES, read_string

MAX_DEPTH = 64
MAX_WORD = 400

_WORD = re.compile(r"[\w.+$@-]*")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_CONSTANTS = {
    "true": True,
    "false": False,
    "null": None,
    "True": True,
    "False": False,
    "None": None,
}
_STRAY_TAIL = re.compile(r"(?:[\s;]|```|<[^<>]{1,60}>)*+")
_FENCE = re.compile(r"\s*```[\w-]*")


class Spelt:
    """A value that remembers its text, for a schema that turns out to want a string there."""

    spelling: str


class SpeltObject(Spelt, dict[str, Any]):
    pass


class SpeltArray(Spelt, list[Any]):
    pass


class SpeltFloat(Spelt, float):
    pass


def read_value(cursor: Cursor, python: bool = False, depth: int = 0) -> Step[Any]:
    char = yield from cursor.next_after_space()
    if depth > MAX_DEPTH:
        raise Unreadable
    if char == "{":
        return (yield from read_object(cursor, python, depth))
    if char == "[" or (python and char == "("):
        return (yield from _read_array(cursor, python, depth))
    if quote := (yield from cursor.peek(QUOTES)):
        return (yield from read_string(cursor, quote, python))
    word = yield from cursor.run(_WORD, MAX_WORD)
    return word_value(word)


def word_value(word: str) -> Any:
    if word in _CONSTANTS:
        return _CONSTANTS[word]
    number = _NUMBER.fullmatch(word)
    if not number or len(word) >= MAX_WORD:
        raise Unreadable
    if not number[1] and not number[2]:
        return int(word)
    value = SpeltFloat(word)
    value.spelling = word
    if not math.isfinite(value):
        raise Unreadable
    return value


def read_object(
    cursor: Cursor,
    python: bool = False,
    depth: int = 0,
    *,
    closed_by: tuple[str, ...] = (),
    on_key: Callable[[str], None] | None = None,
) -> Step[SpeltObject]:
    """Read the object that comes next.

    After a finished value, a character of `closed_by` (empty: the end) stands for the closing
    brace. `on_key` sees each key early, and may raise Unreadable.
    """
    members = SpeltObject()
    start = cursor.offset
    cursor.pos += 1
    while (yield from cursor.next_after_space()) != "}":
        if quote := (yield from cursor.peek(QUOTES)):
            key = yield from read_string(cursor, quote, python)
        elif not (key := (yield from cursor.run(_WORD, MAX_WORD))):
            raise Unreadable
        if on_key:
            on_key(key)
        yield from cursor.next_after_space()
        yield from cursor.expect(":")
        value = yield from read_value(cursor, python, depth + 1)
        if members.setdefault(key, value) != value:
            raise Unreadable
        char = yield from cursor.next_after_space()
        if char in closed_by and (char or type(value) not in (int, SpeltFloat)):
            members.spelling = cursor.since(start)
            return members
        if char != "}":
            yield from cursor.expect(",")
    cursor.pos += 1
    members.spelling = cursor.since(start)
    return members


def _read_array(cursor: Cursor, python: bool, depth: int) -> Step[SpeltArray]:
    members = SpeltArray()
    start = cursor.offset
    closer = "]" if (yield from cursor.expect("[(")) == "[" else ")"
    while (yield from cursor.next_after_space()) != closer:
        members.append((yield from read_value(cursor, python, depth + 1)))
        if (yield from cursor.next_after_space()) != closer:
            yield from cursor.expect(",")
    cursor.pos += 1
    members.spelling = cursor.since(start)
    return members


def parse_value(text: str) -> Any:
    """The one value that `text` spells, or Unreadable."""
    cursor = Cursor(text, ended=True)
    value = read_all(read_value(cursor))
    if read_all(cursor.next_after_space()):
        raise Unreadable
    return value


def parse_arguments(text: str) -> Any:
    """Like `parse_value`, but forgives a fence, stray tags and one brace too few or too many.

    Some servers stream `{}` before the arguments, or stream them twice.
    """
    cursor = Cursor(text, ended=True)
    if fence := _FENCE.match(text):
        cursor.pos = fence.end()
    if read_all(cursor.next_after_space()) == "{":
        value = read_all(read_object(cursor, closed_by=("", "<", "`")))
        while read_all(cursor.next_after_space()) == "{":
            again = read_all(read_object(cursor))
            if value and again != value:
                raise Unreadable
            value = again
        read_all(cursor.accept_char("}"))
    elif _STRAY_TAIL.fullmatch(text):
        return {}
    else:
        value = read_all(read_value(cursor))
    if not _STRAY_TAIL.fullmatch(text, cursor.pos):
        raise Unreadable
    return value
