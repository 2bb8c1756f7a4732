"""Where a value came from, so that it can travel on unharmed within its own dialect."""

from __future__ import annotations

from typing import Any, TypeVar

from msgspec import Raw, Struct, structs

from anyport.core.json import FIELDS, Json, dumps


class Source(Struct, frozen=True, gc=False):
    """One JSON object of a dialect. `known` names the fields that the core types represent.

    While the value is unchanged `raw` is the whole object; afterwards, only its other fields.
    """

    dialect: str
    raw: Raw
    known: frozenset[str] = frozenset()
    intact: bool = True

    def __hash__(self) -> int:
        return len(self.raw)  # Raw has no hash of its own

    def unknown_fields(self) -> dict[str, Raw]:
        if memoryview(self.raw)[0] != ord("{"):
            return {}
        return {k: v for k, v in FIELDS.decode(self.raw).items() if k not in self.known}

    def leftover(self) -> Source:
        if not self.intact:
            return self
        return Source(self.dialect, Raw(dumps(self.unknown_fields())), intact=False)


class Sourced(Struct, frozen=True, kw_only=True):
    """Base of items, parts and tools. Change them with `revise`, never with `replace`."""

    source: Source | None = None

    def as_sent(self, dialect: str) -> Raw | None:
        """The bytes as they came, if they came in `dialect` and no stage changed the value."""
        source = self.source
        return source.raw if source and source.intact and source.dialect == dialect else None

    def unknown_fields(self, dialect: str) -> Json:
        """What to add when encoding this value afresh in `dialect`."""
        source = self.source
        return source.unknown_fields() if source and source.dialect == dialect else {}


V = TypeVar("V", bound=Sourced)


def revise(value: V, /, **changes: Any) -> V:
    """A changed copy, which has lost its source bytes and kept its unknown fields."""
    return structs.replace(value, source=value.source and value.source.leftover(), **changes)
