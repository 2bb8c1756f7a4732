"""Splits streamed text into thinking, prose and the calls that end it, in one pass.

A model that makes a call stops to wait for the result. So a call is held only while nothing but
markup follows it; anything else shows that it was an example or a draft, and it is released.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from anyport.repair.prose import Place, Prose
from anyport.repair.toolbox import Toolbox
from anyport.syntaxes import harmony
from anyport.syntaxes.cursor import INDENT, Cursor, Marks, Step
from anyport.syntaxes.group import read_group
from anyport.syntaxes.reading import Reading
from anyport.syntaxes.table import OPENERS, THINKING

Piece = tuple[bool, str]  # whether it is thinking, and the text

_CALL_MARKS = [mark for mark, syntax in OPENERS.items() if syntax.anywhere]
_LONE_CLOSERS = frozenset(THINKING.values())
_MESSAGE_ENDS = ("<|end|>", "<|return|>")
_HEADERS = (*harmony.TOKENS, *harmony.STRIPPED)
_GLUED_HEADER = "assistantcommentary"  # what is left of a header that follows a sentence
_OPENINGS = Marks(*THINKING, *_LONE_CLOSERS, *_MESSAGE_ENDS, *_HEADERS, "analysis")
_IN_PROSE = Marks(*_CALL_MARKS, *_LONE_CLOSERS, *_MESSAGE_ENDS, _GLUED_HEADER)
_INVENTED_RESULT = Marks("<tool_response>")
_PROSE_STOP = re.compile(r"[<\[`\n◁a](?<![^.!?]a)")
_LINE_END = re.compile(r"\n")
_ANY_END = re.compile(r"(?!)")
_RUNS = {"`": re.compile("`*"), "~": re.compile("~*")}
_LANGUAGE = re.compile(r"[\w+\r-]*")


class _Thought:
    """How one kind of thinking ends. A closer is dropped; a header is left to be read."""

    def __init__(self, *closers: str, headers: tuple[str, ...] = ()) -> None:
        self.closers = closers
        self.ends = (*closers, *headers)
        self.plain = Marks(*self.ends)
        self.with_calls = Marks(*self.ends, *_CALL_MARKS)


_THOUGHTS = {opener: _Thought(closer) for opener, closer in THINKING.items()}
_OPENED_BY_TEMPLATE = _Thought(*_LONE_CLOSERS)
_ANALYSIS = _Thought("<|end|>", headers=(*harmony.TOKENS, *harmony.STRIPPED[:4]))


@dataclass(slots=True)
class Ending:
    """The calls that end the text. `text` is theirs, and has not been released."""

    reading: Reading
    text: str
    place: Place
    in_thinking: bool


class Scanner:
    """`tools` is None where no call may be made: then only thinking is looked for."""

    def __init__(
        self, tools: Toolbox | None, opens_thinking: bool = False, only_thinking: bool = False
    ) -> None:
        self.ending: Ending | None = None
        self.refusal = ""  # why the last call that was released is not made
        self.spoiled = False  # a call was released; making a later one would be a choice
        self.said = Prose()
        self._tools = tools
        self._cursor = Cursor()
        self._out: list[Piece] = []
        self._stop: Callable[[str], object] | None = None  # set while only prose is awaited
        self._holding = True
        self._thinking = False
        self._thought = Prose()
        self._unsure: list[str] | None = None  # thinking that may yet prove to be the answer
        self._may_think = True
        self._reads_drafts = tools is not None
        self._harmony = False
        self._cut = False
        self._reader = self._read(opens_thinking, only_thinking)

    def passes(self, text: str) -> bool:
        """The fast path: true if this is plain prose, which then counts as fed and released."""
        if self._stop is None or self._stop(text):
            return False
        self.said.pieces.append(text)
        return True

    @property
    def holding(self) -> bool:
        return self._holding or self._cursor.pos < len(self._cursor.text)

    def feed(self, text: str) -> list[Piece]:
        self._cursor.feed(text)
        next(self._reader, None)
        if not self._holding:
            self._release()
        out, self._out = self._out, []
        return out

    def close(self, cut: bool) -> list[Piece]:
        """End the text. `cut` says that the model did not stop by itself."""
        self._cursor.ended, self._cut = True, cut
        return self.feed("")

    def _release(self, text: str | None = None) -> None:
        if not (text := self._cursor.take() if text is None else text):
            return
        (self._thought if self._thinking else self.said).pieces.append(text)
        if self._unsure is not None:
            self._unsure.append(text)
        else:
            self._out.append((self._thinking, text))

    def _hold(self) -> None:
        self._release()
        self._holding = True

    def _read(self, opens_thinking: bool, only_thinking: bool) -> Step[None]:
        if only_thinking:
            yield from self._think(_OPENED_BY_TEMPLATE)
        yield from self._opening(opens_thinking)
        if self._tools is None and not self._harmony:
            yield from self._flow(_ANY_END)
        while (yield from self._prose()):
            yield from self._opening()
        self._release()

    def _opening(self, opens_thinking: bool = False) -> Step[None]:
        """Read what may precede the answer: thinking and harmony's headers."""
        cursor = self._cursor
        after_markup = self._harmony
        while self.ending is None:
            self._holding = True
            yield from cursor.next_after_space()
            if after_markup:
                _, newline, indent = cursor.take().rpartition("\n")
                cursor.put_back(indent if newline else "")
                yield from cursor.next_after_space()
            mark = yield from cursor.peek(_OPENINGS)
            if mark in _MESSAGE_ENDS and self._harmony:
                self._drop(mark)
            elif mark in _HEADERS:
                if not (yield from self._header()):
                    break
            elif not (yield from self._thinking_at(mark, opens_thinking)):
                if self._tools is not None and not self._harmony:
                    yield from self._candidate(fences=True)
                break
            after_markup, opens_thinking = self._may_think, False
        self._holding = False

    def _thinking_at(self, mark: str, opens_thinking: bool) -> Step[bool]:
        """Read the thinking that starts here, if any does."""
        cursor = self._cursor
        if not self._may_think:
            return False
        if mark not in THINKING and opens_thinking:
            yield from self._think(_OPENED_BY_TEMPLATE, unless_unclosed=cursor.take())
            return True
        if not mark or mark in _MESSAGE_ENDS:
            return False
        cursor.pos += len(mark)
        char = yield from cursor.char()
        opening = cursor.take()
        if mark in THINKING:
            talk = char == " "  # as in "<think> opens a block"
            yield from self._think(_THOUGHTS[mark], unless_unclosed=opening if talk else None)
        elif mark == "analysis" and char.isalpha() and not char.islower():
            yield from self._think(_ANALYSIS, unless_unclosed=opening)
        elif mark == "analysis" or char == " ":
            cursor.put_back(opening)
            self._may_think = False
        return True

    def _header(self) -> Step[bool]:
        """Read a harmony header; true if an answer or a call may still open after it."""
        reading = yield from self._candidate(headers=True)
        if reading.channel == "analysis":
            yield from self._think(_ANALYSIS)
        return reading.channel == "analysis"

    def _drop(self, mark: str) -> None:
        self._cursor.pos += len(mark)
        self._cursor.take()

    def _think(self, kind: _Thought, unless_unclosed: str | None = None) -> Step[None]:
        """With `unless_unclosed`, it is held: if it never closes it is the answer, so opened."""
        cursor = self._cursor
        self._holding = True
        yield from cursor.next_after_space()
        space = cursor.take()
        self._thinking, self._holding, self._thought = True, False, Prose()
        self._unsure = None if unless_unclosed is None else []
        closed = yield from self._until_closed(kind)
        self._hold()
        held, self._unsure, self._thinking = self._unsure, None, False
        if held is None:
            return
        if closed or (self._cut and kind is _OPENED_BY_TEMPLATE):
            self._out += [(True, text) for text in held]
            return
        calls = self.ending.text if self.ending else ""
        cursor.put_back(f"{unless_unclosed}{space}{''.join(held)}{calls}")
        self.ending, self.refusal, self._may_think = None, "", False

    def _until_closed(self, kind: _Thought) -> Step[bool]:
        cursor = self._cursor
        while mark := (
            yield from cursor.seek(kind.with_calls if self._reads_drafts else kind.plain)
        ):
            self._hold()
            if mark not in kind.ends:
                yield from self._draft(kind)
            elif mark not in kind.closers:
                return True
            else:
                cursor.pos += len(mark)
                quote = self._thought.tail()[-1:]
                if quote not in ("`", '"', "'") or (yield from cursor.char()) != quote:
                    cursor.take()
                    return True
            self._holding = False
        return False

    def _draft(self, kind: _Thought) -> Step[None]:
        """Read a call inside thinking, if only so that its strings cannot close the thinking."""
        assert self._tools is not None
        place = self._thought.place()
        reading = yield from read_group(self._cursor, self._tools, until=kind.plain)
        text = self._cursor.take()
        if reading.ends_text and reading.calls:
            fenced = "".join(self._thought.pieces).count("```") % 2
            self.ending = Ending(reading, text, "shown" if fenced else place, in_thinking=True)
            return
        if reading.calls:
            self.refusal = "abstain_only_thought"
        ends = [at for end in kind.ends if (at := text.find(end)) >= 0]
        if ends and (reading.in_call or not reading.calls):  # it must not swallow the answer
            self._cursor.put_back(text[min(ends) :])
            text, self._reads_drafts = text[: min(ends)], False
        self._release(text or self._step())

    def _step(self) -> str:
        self._cursor.pos += 1
        return self._cursor.take()

    def _candidate(self, fences: bool = False, headers: bool = False) -> Step[Reading]:
        """Hold text while it may be calls that end the reply."""
        cursor = self._cursor
        self._holding = True
        place = "after" if headers and self._harmony else self.said.place()
        reading = yield from read_group(cursor, self._tools or _NO_TOOLS, fences)
        leads = place == "start" and reading.marked and reading.calls and not reading.in_call
        if leads and (yield from cursor.peek(_INVENTED_RESULT)):
            # It should have stopped here. The rest is made up, unless it all was thinking.
            reading.ends_text = not (yield from cursor.seek(_OPENED_BY_TEMPLATE.plain))
        text = cursor.take()
        self._holding = False
        if reading.channel and headers and not reading.calls:
            self._harmony = True
        elif reading.ends_text and reading.calls and self._tools is not None:
            self.ending = Ending(reading, text, place, in_thinking=False)
        else:
            reading.channel = ""
            self._refuse(reading, place)
            if reading.fenced:
                cursor.put_back(text)  # to be read as a fence; only a reply's start gets here
            else:
                self._release(text)
        return reading

    def _refuse(self, reading: Reading, place: Place) -> None:
        if reading.in_call and (reading.marked or place == "start"):
            self.refusal = "abstain_malformed_unrecoverable_json"
        elif reading.calls:
            self.refusal = "abstain_quoted_call"
        else:
            return
        self.spoiled |= reading.marked and not reading.fenced and place != "shown"

    def _flow(self, stop: re.Pattern[str]) -> Step[str]:
        """Release prose up to the next character that matters, and return that, unread."""
        cursor = self._cursor
        while not (found := stop.search(cursor.text, cursor.pos)):
            cursor.pos = len(cursor.text)
            if cursor.ended:
                return ""
            self._stop = stop.search
            yield
            self._stop = None
        cursor.pos = found.start()
        return found[0]

    def _prose(self) -> Step[bool]:
        """Read the answer; true if it stopped where thinking or a harmony message ends."""
        cursor = self._cursor
        code = 0  # the backticks that opened inline code
        quotes_call = False  # that code holds a call, so it may span lines
        self._release()
        if self.said.at_line_start():
            yield from self._line_start(calls=False)
        while char := (yield from self._flow(_PROSE_STOP)):
            if char == "\n":
                if code:
                    self._release()
                    code = code if quotes_call and not self.said.at_line_start() else 0
                cursor.pos += 1
                yield from self._line_start(calls=self._tools is not None and not code)
            elif char == "`":
                code, quotes_call = (yield from self._backticks(code)), False
            elif not (mark := (yield from self._mark_at(char))):
                cursor.pos += 1
            elif code and mark not in _LONE_CLOSERS:
                cursor.pos += len(mark)
                quotes_call = True
            elif (yield from self._at_mark(mark, in_code=bool(code))):
                return True
        return False

    def _mark_at(self, char: str) -> Step[str]:
        if char == _GLUED_HEADER[0]:
            self._release()
            if not self.said.tail().endswith((".", "!", "?")):
                return ""
        return (yield from self._cursor.peek(_IN_PROSE))

    def _at_mark(self, mark: str, in_code: bool) -> Step[bool]:
        cursor = self._cursor
        self._release()
        if self._harmony and mark in (*_MESSAGE_ENDS, *harmony.TOKENS):
            return True
        if mark in OPENERS and self._tools is not None:
            start = cursor.offset
            yield from self._candidate()
            if cursor.offset == start:
                cursor.pos += 1
        else:
            talk = in_code or (self.said.tail()[-1:] == " " and self.said.place() == "shown")
            cursor.pos += len(mark)
            closes = mark in _LONE_CLOSERS and self._may_think
            if closes and (not talk or (yield from cursor.char()) == "\n"):
                self._forget_thoughts()
                return True
        return False

    def _forget_thoughts(self) -> None:
        """A closer without an opener: all before it was thinking, though it has gone out."""
        self._release()
        self.said, self.spoiled, self._may_think = Prose(), False, False
        self.refusal = self.refusal and "abstain_only_thought"

    def _line_start(self, calls: bool) -> Step[None]:
        yield from self._cursor.run(INDENT)
        char = yield from self._cursor.char()
        if char == "~":
            if (length := len((yield from self._cursor.run(_RUNS["~"])))) >= 3:
                yield from self._fenced("~", length)
            return
        unmarked = char == "[" and not (yield from self._cursor.peek(_IN_PROSE))
        if calls and (char.isalnum() or char in ("{", "_") or unmarked):
            self._release()
            yield from self._candidate()  # the opener may be missing

    def _backticks(self, code: int) -> Step[int]:
        """Read a run of backticks, and a fenced block if it opens one."""
        cursor = self._cursor
        self._release()
        first = self.said.at_line_start()
        length = len((yield from cursor.run(_RUNS["`"])))
        if code:
            return 0 if length == code else code
        if length >= 3:
            yield from cursor.run(_LANGUAGE)
            if first or (yield from cursor.char()) == "\n":
                yield from self._fenced("`", length)
                return 0
        return length

    def _fenced(self, char: str, length: int) -> Step[None]:
        cursor = self._cursor
        while (yield from self._flow(_LINE_END)):
            cursor.pos += 1
            yield from cursor.run(INDENT)
            closes = len((yield from cursor.run(_RUNS[char]))) >= length
            if closes and not (yield from cursor.char()).isalnum():
                return


_NO_TOOLS = Toolbox(())
