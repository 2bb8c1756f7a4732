"""The window that a model runs with, from the numbers in its GGUF header.

llama.cpp reserves memory for all that it is asked for, also past the trained length, so the header
is read first. `gguf.GGUFReader` would spend seconds on the vocabulary; this skips it.
"""

import struct
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from anyport.core.errors import SetupError

AGENT_WINDOW = 65_536  # with half of it, Claude Code compacts after every step
SMALLEST_DEFAULT = 8_192
MEMORY_SHARE = 0.25  # what the default window's attention cache may take

_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY = 8, 9


def choose_window(facts: Mapping[str, int], asked: int | None, memory: int) -> int:
    trained = facts.get("context_length")
    window = asked or AGENT_WINDOW
    window = min(window, trained or window)
    if not asked:
        affordable = memory * MEMORY_SHARE / _cache_bytes_per_token(facts)
        while window > max(affordable, SMALLEST_DEFAULT):
            window = max(window // 2, SMALLEST_DEFAULT)
    return window


def read_facts(path: Path) -> dict[str, int]:
    """The header's whole numbers, by their keys without the architecture's name."""
    facts: dict[str, int] = {}
    try:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise SetupError("it is not a GGUF file")
            file.seek(16)  # past the version and the number of tensors
            for _ in range(_number(file, "Q")):
                key = file.read(min(_number(file, "Q"), 0xFFFF)).decode()
                value = _value(file, _number(file, "I"))
                if isinstance(value, int):
                    facts.setdefault(key.partition(".")[2], value)
    except (struct.error, KeyError, ValueError, OverflowError, RecursionError):
        raise SetupError("the file is damaged or incomplete") from None
    return facts


def _cache_bytes_per_token(facts: Mapping[str, int]) -> int:
    """An estimate: 16-bit keys and values, for each layer that attends to the whole window."""
    heads = facts.get("attention.head_count") or 1
    width = facts.get("attention.key_length") or facts.get("embedding_length", 0) // heads
    layers = facts.get("block_count", 0) // (facts.get("full_attention_interval") or 1)
    return max(1, layers * facts.get("attention.head_count_kv", heads) * width * 2 * 2)


def _value(file: BinaryIO, kind: int) -> int | None:
    """A number; for a list of them, which holds one per layer, the mean."""
    if kind == _STRING:
        file.seek(_number(file, "Q"), 1)
        return None
    if kind == _ARRAY:
        kind, count = _number(file, "I"), _number(file, "Q")
        total = sum(_value(file, kind) or 0 for _ in range(count))
        return -(-total // count) if count else None
    return _number(file, _NUMBERS[kind])


def _number(file: BinaryIO, code: str) -> int:
    value: int = struct.unpack(f"<{code}", file.read(struct.calcsize(code)))[0]
    return value
