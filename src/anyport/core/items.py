"""The entries of a conversation, and the one fingerprint that says when two are the same."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import groupby
from typing import Any, Literal

import msgspec

from anyport.core.cached import cached
from anyport.core.json import dumps, json_object
from anyport.core.parts import Call, Media, Opaque, Part, Reasoning, Result, Seal, Text
from anyport.core.source import Sourced

Role = Literal["system", "developer", "user", "assistant", "tool", "other"]
_KINDS: dict[frozenset[type], frozenset[type]] = {}  # there are few, so items share them


class Item(Sourced, frozen=True, dict=True):
    """One wire message, or a run of its parts where it mixes tool results with other things.

    A `tool` item holds only results, and no other item holds any. An `other` item holds one
    Opaque part. Decoders reuse items from turn to turn, so derived values are cached.
    """

    role: Role
    parts: tuple[Part, ...]

    @classmethod
    def of_text(cls, role: Role, text: str) -> "Item":
        return cls(role, (Text(text),))

    @property
    def text(self) -> str:
        return "\n\n".join([part.text for part in self.parts if type(part) is Text])

    @property
    def size(self) -> int:
        """Roughly the bytes that it keeps alive."""
        source = self.source
        return len(source.raw if source and source.intact else dumps(self.parts))

    @cached
    def calls(self) -> tuple[Call, ...]:
        return tuple([part for part in self.parts if type(part) is Call])

    @cached
    def results(self) -> tuple[Result, ...]:
        return tuple([part for part in self.parts if type(part) is Result])

    @cached
    def kinds(self) -> frozenset[type]:
        """The types of all parts, those inside results too: a quick way to skip an item."""
        nested = [part for result in self.results for part in result.content]
        kinds = frozenset(map(type, [*self.parts, *nested]))
        return _KINDS.setdefault(kinds, kinds)

    @cached
    def seals(self) -> tuple[Seal, ...]:
        return tuple([part.seal for part in self.parts if part.seal])

    @cached
    def fingerprint(self) -> bytes:
        """Blind to reasoning, seals, cache markers, ids, JSON spelling and how text is split."""
        return digest(self.role, _meaning(self.parts))


def fingerprint(items: Iterable[Item]) -> bytes:
    """The fingerprint of a history, however a dialect splits a turn into items."""
    return blake2b(b"".join([i.fingerprint for i in merged(items)]), digest_size=16).digest()


def merged(items: Iterable[Item]) -> Iterator[Item]:
    """One item for each run of assistant items, and for each run of tool items."""
    for role, group in groupby(items, lambda item: item.role):
        run = list(group)
        if len(run) > 1 and role in ("assistant", "tool"):
            yield Item(role, tuple([part for item in run for part in item.parts]))
        else:
            yield from run


def digest(*values: Any) -> bytes:
    """A short hash of JSON values that ignores the order of keys."""
    return blake2b(msgspec.json.encode(values, order="sorted"), digest_size=16).digest()


def _meaning(parts: Sequence[Part]) -> list[Any]:
    text = "".join([part.text for part in parts if type(part) is Text]).strip()
    meaning: list[Any] = [text]
    for part in parts:
        match part:
            case Call():
                arguments = json_object(part.arguments or "{}")
                spelt = part.arguments if arguments is None else _plain_numbers(arguments)
                meaning.append(["call", part.name, spelt])
            case Result():
                meaning.append(["result", part.is_error, _meaning(part.content)])
            case Media():
                meaning.append(["media", part.data or part.url])
            case Opaque():
                fields = json_object(dumps(part.source.raw)) if part.source else None
                meaning.append([part.type, {**(fields or {}), "cache_control": None}])
            case Text() | Reasoning():
                pass
    return meaning


def _plain_numbers(value: Any, depth: int = 32) -> Any:
    """JavaScript writes 1.0 back as 1."""
    if type(value) is float and value.is_integer():
        return int(value)
    if depth and type(value) is dict:
        return {key: _plain_numbers(member, depth - 1) for key, member in value.items()}
    if depth and type(value) is list:
        return [_plain_numbers(member, depth - 1) for member in value]
    return value
