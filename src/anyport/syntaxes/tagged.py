"""Arguments between tags (Qwen3-Coder, GLM, MiniMax, DSML). Their values are raw text."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from anyport.syntaxes.cursor import Cursor, Marks, Step, Unreadable
from anyport.syntaxes.pythonic import read_python_arguments
from anyport.syntaxes.reading import Reading, Written
from anyport.syntaxes.values import parse_value, read_object, read_value

DSML = tuple(f"{bar}DSML{bar}" for bar in ("｜", "|", "｜｜", "||"))
_PREFIXES = ("", *DSML)

CALL_OPENERS = ("<function=", *[f"<{prefix}invoke name=" for prefix in _PREFIXES])
PLAIN_OPENERS = ("<function name=", "<tool name=")  # these also occur in lists of tools
CALL_CLOSERS = ("</function>", *[f"</{prefix}invoke>" for prefix in _PREFIXES])
KEY_OPENERS = ("<parameter=", "<arg_key>", *[f"<{prefix}parameter name=" for prefix in _PREFIXES])
VALUE_CLOSERS = ("</arg_value>", *[f"</{prefix}parameter>" for prefix in _PREFIXES])
_WRAPPERS = ["tool_call", "minimax:tool_call", "seed:tool_call", "function_calls", "tool"]
_WRAPPERS += [f"{prefix}{kind}_calls" for prefix in DSML for kind in ("tool", "function")]
_OPENERS = (*CALL_OPENERS, *PLAIN_OPENERS, *[f"<{wrapper}>" for wrapper in _WRAPPERS])
_CLOSERS = (*CALL_CLOSERS, *[f"</{wrapper}>" for wrapper in _WRAPPERS])
END_OF_TURN = (
    *("<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|eom_id|>", "<|eot|>", "<|eom|>", "</s>"),
    *("<|end|>", "<|return|>", "<|end_of_text|>", "<end_of_turn>", "<eos>", "<turn|>", "[e~["),
    *("<|observation|>", "<|user|>", "<|tool_response>", "<start_function_response>"),
    *("<｜end▁of▁sentence｜>", "<|end▁of▁sentence|>", "<|end_of_sentence|>", "<seed:eos>"),
)

KEYS = Marks(*KEY_OPENERS)
_IN_VALUE = Marks(*KEY_OPENERS, *VALUE_CLOSERS, *_OPENERS, *_CLOSERS)
_AFTER_VALUE = Marks(*KEY_OPENERS, *_OPENERS, *_CLOSERS, *END_OF_TURN)
_AFTER_CALL = Marks(*_OPENERS, *_CLOSERS, *END_OF_TURN)
_KEY_END = Marks("</arg_key>")
_VALUE_START = Marks("<arg_value>")
_MAX_INDENT = 40
_IN_TAG = re.compile(r"[^<>\n{(]*")
_ATTRIBUTES = re.compile(r"""\s*["']?([^"'\s]+)["']?(?:\s+string=["']?(\w+)["']?)?[^/]*(/?)""")


@dataclass(slots=True)
class _Key:
    name: str
    opener: str
    starts_line: bool
    json: bool = False

    def is_closed_by(self, mark: str) -> bool:
        return mark in VALUE_CLOSERS and (mark == "</arg_value>") == (self.opener == "<arg_key>")


def read_named_tag(reading: Reading, name_alone: bool = True) -> Step[None]:
    """Read the rest of `<function=f>` or `<invoke name="f">`, and the arguments after it."""
    cursor = reading.cursor
    name, _, empty = yield from _attributes(cursor, payload_ends_tag=True)  # Llama drops the `>`
    char = yield from cursor.next_after_space()
    if char == "(":
        reading.in_call = True
        reading.add((yield from read_python_arguments(cursor, name)))
    elif char == "{" and not empty:
        reading.in_call = True
        reading.add(Written(name, (yield from read_object(cursor, closed_by=("<",)))))
    elif char == '"' and not empty:
        reading.add(Written(name, (yield from read_value(cursor))))
    elif name_alone and (empty or (yield from cursor.peek(_AFTER_CALL)) in _CLOSERS):
        reading.add(Written(name, {}))
    else:
        yield from read_tagged_arguments(reading, name)


def read_tagged_arguments(reading: Reading, name: str) -> Step[None]:
    cursor = reading.cursor
    arguments: dict[str, Any] = {}
    key = yield from _read_key(cursor)
    if key is None:
        raise Unreadable
    reading.in_call = True
    unseen = set(reading.tools.parameters(name))
    while key:
        if key.name in arguments:
            raise Unreadable
        unseen.discard(key.name)
        text, following = yield from _read_raw(cursor, key, unseen)
        arguments[key.name] = text
        if key.json:
            with suppress(Unreadable):
                arguments[key.name] = parse_value(text)
        key = following
    reading.add(Written(name, arguments, raw=True))


def _attributes(cursor: Cursor, payload_ends_tag: bool = False) -> Step[tuple[str, str, str]]:
    """The name, the `string` attribute and the slash of an empty element."""
    match = _ATTRIBUTES.fullmatch((yield from cursor.run(_IN_TAG, 300)))
    if not match:
        raise Unreadable
    if payload_ends_tag and (yield from cursor.char()) in ("{", "("):
        return match[1].rstrip(",="), "", ""
    yield from cursor.expect(">")
    return match[1], match[2], match[3]


def _read_key(cursor: Cursor) -> Step[_Key | None]:
    starts_line = cursor.since(cursor.offset - _MAX_INDENT).rstrip(" \t").endswith("\n")
    opener = yield from cursor.accept(KEYS)
    if not opener:
        return None
    if opener != "<arg_key>":
        name, string, _ = yield from _attributes(cursor)
        return _Key(name, opener, starts_line, json=string == "false")
    name = yield from cursor.run(_IN_TAG, 300)
    yield from cursor.accept(_KEY_END)
    yield from cursor.next_after_space()
    if not (yield from cursor.accept(_VALUE_START)):
        raise Unreadable
    return _Key(name.strip(), opener, starts_line)


def _read_raw(cursor: Cursor, key: _Key, unseen: set[str]) -> Step[tuple[str, _Key | None]]:
    """Read a value and the key after it, if any.

    A value may hold any tag, and its closer may have been skipped. So a tag ends it only when
    what follows fits, and a value that has markup of its own must be closed properly.
    """
    start = cursor.offset
    on_own_lines = key.starts_line or (yield from cursor.char()) in ("\n", "\r")
    quotes_markup = False
    inner = 0  # keys that were opened inside the value
    while mark := (yield from cursor.seek(_IN_VALUE)):
        end = cursor.offset
        if mark in KEY_OPENERS:
            following = None
            with suppress(Unreadable):
                following = yield from _read_key(cursor)
            if following and not quotes_markup and mark == key.opener and following.name in unseen:
                placed = following.starts_line or not on_own_lines
                if placed and (text := _trimmed(cursor, start, end, key, closed=False)):
                    return text, following
            inner += following is not None
            quotes_markup = True
            continue
        cursor.pos += len(mark)
        if mark in _OPENERS:
            quotes_markup = True
            continue
        more = yield from cursor.next_after_space()
        if mark in VALUE_CLOSERS and inner:
            inner -= 1
        elif mark in VALUE_CLOSERS:
            after = yield from cursor.peek(_AFTER_VALUE)
            fits = not more or after == key.opener or (after and after not in KEY_OPENERS)
            if fits and key.is_closed_by(mark):
                text = _trimmed(cursor, start, end, key, closed=True)
                return text, (yield from _read_key(cursor))
            quotes_markup = True
        elif not quotes_markup and (not more or (yield from cursor.peek(_AFTER_CALL))):
            return _trimmed(cursor, start, end, key, closed=False), None
    raise Unreadable


def _trimmed(cursor: Cursor, start: int, end: int, key: _Key, closed: bool) -> str:
    text = cursor.since(start)[: end - start]
    padded = key.opener == "<parameter="  # Qwen puts a newline at each end
    if padded and text.startswith("\r\n"):
        return text[2:].removesuffix("\r\n")
    if padded:
        return text.removeprefix("\n").removesuffix("\n")
    return text if closed else text.removesuffix("\n")
