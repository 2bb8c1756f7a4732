"""Damages JSON, mostly in ways that leave it close enough to get past the first check."""

import ast
import copy
import json
import re
from functools import cache
from pathlib import Path

import anyport

_SOURCE = Path(anyport.__file__).parent
_DEEP = json.loads("[" * 110 + "]" * 110)
_NUMBERS = [0, 1, -1, 2, 0.5, -0.0, 1e308, 2**31, 2**63, 2**64, -(2**63) - 1, 10**400]
_TEXTS = [
    *("", " ", "\n", "\r\n\r\n", "\0", "\ud83d", "😀", "%s %b %", "{}", "{", "[]", "null", "1e999"),
    *("a" * 300, "../a b?c#d", "data:", "data:;base64,", "data:image/png;base64,%", "http://["),
    *("#", "#/$defs/unit", "#/properties/city", "(", "<think>", "<tool_call>{", '{"a":"\\ud83d"}'),
]
_OTHERS = [None, True, False, [], {}, [None], [[]], [{}], [""], [1], {"": None}, _DEEP]
# What json.dumps would not write. Each is put in as a string, and then loses its quotes.
_LITERALS = ["1e999", "NaN", "9" * 5000, "[" * 2000 + "]" * 2000, "{\n}", "[\r\n]"]
_BYTES = [b"\xff", b"\xed\xa0\xbd", b"\0", b"\n", b"\r", b'"', b"\\", b"{", b"]", b",", b"\\ud83d"]


@cache
def words_of(dialect):
    """The names that our own code looks for: its short strings, and the fields of its types."""
    words = set()
    for path in [*(_SOURCE / "dialects" / dialect).glob("*.py"), _SOURCE / "fit" / "schemas.py"]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                words.add(node.value)
            elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
                words.add(node.target.id)
    return sorted(word for word in words if re.fullmatch(r"[$a-zA-Z][\w./]{0,50}", word))


class Mutator:
    def __init__(self, rng, dialect):
        self._rng = rng
        self._words = words_of(dialect)

    def changed(self, value):
        """A copy with a few of its members changed."""
        value = copy.deepcopy(value)
        for _ in range(self._rng.choice([1, 1, 2, 3, 5])):
            if places := list(_places(value)):
                self._change(*self._rng.choice(places), places)
        return value

    def damaged(self, data):
        """Mostly the same bytes."""
        if self._rng.random() < 0.85:
            return data
        marks = [match.end() for match in re.finditer(b'"', data)]
        at = self._rng.choice([*marks, self._rng.randrange(len(data) + 1)])
        rest = self._rng.choice([data[at:], data[at:], data[at:], data[at + 1 :], b""])
        return data[:at] + self._rng.choice(_BYTES) + rest

    def _change(self, holder, key, places):
        rng, old = self._rng, holder[key]
        match rng.randrange(8):
            case 0 | 1:
                del holder[key]
            case 2:
                holder[key] = self._any(places)
            case 3 | 4 if isinstance(old, str):
                holder[key] = rng.choice(rng.choice([_TEXTS, self._words]))
            case 3 | 4 if isinstance(old, int | float):
                holder[key] = rng.choice(_NUMBERS)
            case 5:
                holder[key] = rng.choice([None, type(old)()])
            case _ if isinstance(holder, list):
                moved = holder.pop(key) if rng.random() < 0.5 else copy.deepcopy(old)
                holder.insert(rng.randrange(len(holder) + 1), moved)
            case _:
                holder[rng.choice(self._words)] = self._any(places)

    def _any(self, places):
        rng = self._rng
        holder, key = rng.choice(places)
        literal = f"@literal{rng.randrange(len(_LITERALS))}"
        kinds = [_NUMBERS, _TEXTS, _OTHERS, _OTHERS, self._words, [holder[key]], [literal]]
        return copy.deepcopy(rng.choice(rng.choice(kinds)))


def encoded(value):
    text = json.dumps(value, separators=(",", ":"))
    return re.sub(r'"@literal(\d)"', lambda match: _LITERALS[int(match[1])], text).encode()


def _places(value, depth=0):
    if isinstance(value, dict | list) and depth < 12:
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key], depth + 1)
