"""The text between the backend and the client: what has been released, and what is held."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from anyport.repair.prose import Place, Prose
from anyport.syntaxes.cursor import Cursor, Step
from anyport.syntaxes.reading import Reading

Piece = tuple[bool, str]  # whether it is thinking, and the text


@dataclass(slots=True)
class FinalCalls:
    """The calls that end the text. `text` is theirs, and has not been released."""

    reading: Reading
    text: str
    place: Place
    in_thinking: bool
    remark: str = ""  # the end of `text`, which is prose even if the calls are made


class Flow:
    """Unless `holding`, all that the cursor has read is released whenever its reader waits."""

    def __init__(self) -> None:
        self.cursor = Cursor()
        self.holding = True
        self.cut = False  # the model did not stop by itself
        self.out: list[Piece] = []
        self.said = Prose()
        self.thought: Prose | None = None  # set while the text is thinking
        self.final: FinalCalls | None = None
        self.refusal = ""  # why the last call that was released is not made
        self.withheld = False  # thinking stays in `thought`: it may yet prove to be the answer
        self.stop: Callable[[str], object] | None = None  # set while only prose is awaited

    def release(self, text: str | None = None) -> None:
        """Let out what has been read, or this text that was taken from the cursor."""
        if text := self.cursor.take() if text is None else text:
            (self.thought or self.said).pieces.append(text)
            if not self.withheld:
                self.out.append((self.thought is not None, text))

    def hold(self) -> None:
        self.release()
        self.holding = True

    def prose_until(self, stop: re.Pattern[str]) -> Step[str]:
        """Read up to the next character that matters, and return that, unread."""
        cursor = self.cursor
        while not (found := stop.search(cursor.text, cursor.pos)):
            cursor.pos = len(cursor.text)
            if cursor.ended:
                return ""
            self.stop = stop.search
            yield
            self.stop = None
        cursor.pos = found.start()
        return found[0]
