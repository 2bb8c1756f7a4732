"""Reads a run of calls. Models mix their families' marks and payloads, so any mix is read."""

import re
from contextlib import suppress

from anyport.syntaxes import harmony, table, tagged
from anyport.syntaxes.cursor import Cursor, Marks, Step, Unreadable
from anyport.syntaxes.json_calls import read_json_call
from anyport.syntaxes.pythonic import read_python_arguments
from anyport.syntaxes.reading import MAX_NAME, NAME, Reading, Syntax, Vocabulary, Written
from anyport.syntaxes.values import read_object, read_value

MAX_CALLS = 128

_FENCE = "```"
_CALL_FENCES = {"", "json", "jsonc", "json5", "xml", "tool", "tool_call", "tool_calls", "tool_code"}
_NOISE = {*tagged.END_OF_TURN, *tagged.VALUE_CLOSERS, "</arguments>", ";", ",", "}", "]"}
_MARKS = Marks(*table.OPENERS, *table.CLOSERS, *_NOISE, _FENCE)
_SEPARATORS = Marks(*table.SEPARATORS)
_FENCE_MARK = Marks(_FENCE)
_NAME_TAGS = Marks("<name>", "<tool_name>")
_AFTER_NAME = Marks("</name>", "</tool_name>")
_ARGUMENT_TAGS = Marks("<arguments>")
_WORD_START = re.compile(r"\w{1,4}")
_LANGUAGE = re.compile(r"[\w-]*")


def read_group(
    cursor: Cursor, tools: Vocabulary, fences: bool = False, until: Marks | None = None
) -> Step[Reading]:
    """Read calls and their markup until something else comes. It never raises.

    `fences` allows a code fence around them, and a mark of `until` is never taken for their
    markup. With no calls in the result, it was only text.
    """
    reading = Reading(cursor, tools)
    with suppress(Unreadable):
        yield from _Group(reading, fences).read(until)
    return reading


def opens_no_call(cursor: Cursor, tools: Vocabulary) -> bool:
    """A quick look: true if the word that has come is enough for `read_group` to give up."""
    word = _WORD_START.match(cursor.text, cursor.pos)
    return bool(
        word and not _MARKS.may_be_at(cursor.text, cursor.pos) and not tools.could_name(word[0])
    )


class _Group:
    def __init__(self, reading: Reading, fences: bool) -> None:
        self._reading = reading
        self._cursor = reading.cursor
        self._fences = fences
        self._wrapper: Syntax | None = None  # whose opener is in force
        self._in_fence = False
        self._awaiting = False  # an opener or a fence has had no call yet

    def read(self, until: Marks | None) -> Step[None]:
        reading, cursor = self._reading, self._cursor
        while (yield from cursor.next_after_space()):
            if until and (yield from cursor.peek(until)):
                return
            mark = yield from cursor.peek(_MARKS)
            if mark in table.OPENERS:
                yield from self._open(mark)
                if reading.channel:
                    return
            elif mark == _FENCE:
                yield from self._fence()
            elif mark in table.CLOSERS or mark in _NOISE:
                self._close(mark)
            else:
                yield from self._payload()
                self._awaiting = False
            if len(reading.calls) > MAX_CALLS:
                reading.in_call = True
                raise Unreadable
        reading.ends_text = not (self._in_fence and self._awaiting)

    def _open(self, mark: str) -> Step[None]:
        reading, syntax = self._reading, table.OPENERS[mark]
        if syntax.read is not harmony.read_harmony:
            self._cursor.pos += len(mark)
        self._mark(syntax)
        if syntax.read:
            yield from syntax.read(reading)
            self._awaiting = False
        else:
            self._wrapper, self._awaiting = syntax, True

    def _mark(self, syntax: Syntax) -> None:
        if not self._reading.marked:
            self._reading.marked, self._reading.syntax = True, syntax

    def _close(self, mark: str) -> None:
        calls = self._reading.calls
        if not calls or (mark in "}]" and self._reading.closed_at):
            raise Unreadable
        if mark in tagged.VALUE_CLOSERS and any(call.raw for call in calls):
            self._reading.in_call = True  # a value was longer than it seemed
            raise Unreadable
        self._cursor.pos += len(mark)
        if mark in table.CLOSERS:
            self._mark(table.CLOSERS[mark])
            self._wrapper, self._reading.closed_at = None, self._cursor.offset

    def _fence(self) -> Step[None]:
        wrapped = self._wrapper is not None and self._awaiting
        if not (self._in_fence or self._fences or wrapped):
            raise Unreadable
        self._cursor.pos += len(_FENCE)
        self._in_fence = not self._in_fence
        if not self._in_fence:
            return
        self._awaiting = True
        self._reading.fenced |= not wrapped
        language = yield from self._cursor.run(_LANGUAGE, 20)
        if not wrapped and language.lower() not in _CALL_FENCES:
            raise Unreadable

    def _payload(self) -> Step[None]:
        cursor = self._cursor
        if not (yield from cursor.accept_char("[")):
            yield from self._call()
            return
        yield from cursor.next_after_space()
        yield from self._call()  # the commas and the bracket that follow are noise

    def _call(self) -> Step[None]:
        reading, cursor = self._reading, self._cursor
        if (yield from cursor.char()) == "{":
            yield from read_json_call(reading, self._wrapper)
            reading.syntax = reading.syntax or (table.FENCED if self._in_fence else table.JSON)
        elif self._wrapper and (yield from cursor.accept(_NAME_TAGS)):
            name = yield from cursor.run(NAME, MAX_NAME)
            yield from cursor.accept(_AFTER_NAME)
            yield from cursor.next_after_space()
            yield from cursor.accept(_ARGUMENT_TAGS)
            yield from self._arguments(name)
        else:
            yield from self._named()

    def _named(self) -> Step[None]:
        """Read a call that starts with its name."""
        reading, cursor = self._reading, self._cursor
        name = yield from self._name()
        printed = name == "print" and not reading.tools.knows(name)
        if printed:
            yield from cursor.expect("(")
            name = yield from self._name()
        elif name == "function" and (yield from cursor.accept(_SEPARATORS)):
            self._wrapper = self._wrapper or table.OPENERS["<｜tool▁call▁begin｜>"]
            self._mark(self._wrapper)
            name = yield from self._name()
        if not self._wrapper and not reading.tools.knows(name):
            raise Unreadable
        if (yield from cursor.char()) == "(":
            reading.in_call = True
            call = yield from read_python_arguments(cursor, name)
            if printed:
                yield from cursor.next_after_space()
                yield from cursor.expect(")")
            reading.add(call)
            reading.syntax = reading.syntax or table.PYTHONIC
        elif printed:
            raise Unreadable
        else:
            yield from self._arguments(name)

    def _name(self) -> Step[str]:
        """Outside a wrapper, give up as soon as the word can be no tool's name."""
        cursor, tools = self._cursor, self._reading.tools
        if self._wrapper and self._awaiting:
            name = yield from cursor.run(NAME, MAX_NAME)
        else:
            name, in_code = "", self._in_fence or self._wrapper is not None
            while len(name) < MAX_NAME and (char := (yield from cursor.run(NAME, 1))):
                name += char
                if not (tools.could_name(name) or (in_code and "print".startswith(name))):
                    raise Unreadable
        if not name:
            raise Unreadable
        return name

    def _arguments(self, name: str) -> Step[None]:
        reading, cursor = self._reading, self._cursor
        yield from cursor.next_after_space()
        separator = yield from cursor.accept(_SEPARATORS)
        if separator == "[CALL_ID]":
            yield from cursor.run(NAME, MAX_NAME)
            separator = yield from cursor.accept(_SEPARATORS)
        if separator:
            self._mark(table.OPENERS["[TOOL_CALLS]"])
            reading.in_call = True
        char = yield from cursor.next_after_space()
        if (self._wrapper or name.startswith("function")) and (
            yield from cursor.accept(_FENCE_MARK)
        ):
            self._in_fence = True
            yield from cursor.run(_LANGUAGE, 20)
            char = yield from cursor.next_after_space()
        if char == "{":
            reading.in_call = True
            ends = ("<", "`", "[", "") if separator else ("<", "`")
            reading.add(Written(name, (yield from read_object(cursor, closed_by=ends))))
            reading.syntax = reading.syntax or table.SNIPPET
        elif char == '"' and (separator or (self._wrapper and self._in_fence)):
            reading.add(Written(name, (yield from read_value(cursor))))
        elif (yield from cursor.peek(tagged.KEYS)):
            self._mark(table.GLM)
            yield from tagged.read_tagged_arguments(reading, name)
        else:
            closed = (yield from cursor.peek(_MARKS)) in table.CLOSERS
            alone = closed and self._wrapper is not None and self._wrapper.name_alone
            if not (alone or (separator and (closed or not char or char in "<["))):
                raise Unreadable
            reading.add(Written(name, {}))
