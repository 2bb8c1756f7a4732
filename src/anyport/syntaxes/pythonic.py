"""The argument list of a call written as Python."""

import re

from anyport.syntaxes.cursor import Cursor, Step, Unreadable
from anyport.syntaxes.reading import Written
from anyport.syntaxes.strings import QUOTES
from anyport.syntaxes.values import MAX_WORD, read_value, word_value

_KEYWORD = re.compile(r"[\w.+$-]*")


def read_python_arguments(cursor: Cursor, name: str) -> Step[Written]:
    """Read `(...)`. Only literals are taken: a variable or an expression is source code."""
    call = Written(name, {})
    cursor.pos += 1
    while (yield from cursor.next_after_space()) != ")":
        quoted = yield from cursor.peek(QUOTES)
        word = "" if quoted else (yield from cursor.run(_KEYWORD, MAX_WORD))
        yield from cursor.next_after_space()
        if not word:
            call.positional.append((yield from read_value(cursor, python=True)))
        elif not (yield from cursor.accept_char("=:")):
            call.positional.append(word_value(word))
        elif word in call.arguments:
            raise Unreadable
        else:
            call.arguments[word] = yield from read_value(cursor, python=True)
        if (yield from cursor.next_after_space()) != ")":
            yield from cursor.expect(",")
    cursor.pos += 1
    return call
