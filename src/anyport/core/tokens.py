"""Token estimates, for when no tokenizer is at hand."""

from collections.abc import Iterable

from anyport.core.errors import Overflow
from anyport.core.items import Item
from anyport.core.parts import Call, Media, Opaque, Part, Reasoning, Result, Text
from anyport.core.request import Request, Tool

BYTES_PER_TOKEN = 4
MEDIA_TOKENS = 800
FRAME_TOKENS = 4  # the role markers around a message


def text_tokens(text: str) -> int:
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return -(-size // BYTES_PER_TOKEN)


def part_tokens(part: Part) -> int:
    match part:
        case Text() | Reasoning():
            return text_tokens(part.text)
        case Call():
            return FRAME_TOKENS + text_tokens(part.name) + text_tokens(part.arguments)
        case Result():
            return sum(map(part_tokens, part.content))
        case Media():
            return MEDIA_TOKENS
        case Opaque():
            return len(part.source.raw) // BYTES_PER_TOKEN if part.source else 0


def item_tokens(items: Iterable[Item]) -> int:
    return sum(FRAME_TOKENS + sum(map(part_tokens, item.parts)) for item in items)


def tool_tokens(tool: Tool) -> int:
    described = text_tokens(tool.name + tool.description + tool.grammar)
    return FRAME_TOKENS + described + len(tool.schema) // BYTES_PER_TOKEN


def request_tokens(request: Request) -> int:
    system = sum(map(part_tokens, request.system))
    return system + item_tokens(request.items) + sum(map(tool_tokens, request.tools))


def most_tokens(request: Request) -> int:
    """A generous estimate: code takes more tokens than prose, and a template adds its own."""
    return request_tokens(request) * 4 // 3 + 64


def overflow_of(request: Request, window: int | None) -> Overflow | None:
    tokens = request_tokens(request)
    return Overflow(tokens, window) if window and tokens > window else None
