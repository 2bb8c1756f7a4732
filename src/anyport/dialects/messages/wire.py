"""The parts of the Messages wire format that we read, and what the reader tells the writer."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct

from anyport.core.json import Json

NAME = "messages"
VERSION = "2023-06-01"

Count = Annotated[int, Meta(ge=0)]
Name = Annotated[str, Meta(min_length=1)]

# Content blocks. A block is read twice: as a Block for its type, then as that type.


class Block(Struct):
    type: str
    cache_control: Json | None = None


class TextBlock(Struct):
    text: str


class MediaSource(Struct):
    type: str
    media_type: str = ""
    data: str = ""
    url: str = ""
    content: str | list[Raw] = ""


class MediaBlock(Struct):
    source: MediaSource
    title: str | None = None
    context: str | None = None


class SearchResultBlock(Struct):
    source: str = ""
    title: str = ""
    content: list[TextBlock] = []


class ThinkingBlock(Struct):
    thinking: str
    signature: str | None = None


class RedactedThinkingBlock(Struct):
    data: str


class ToolUseBlock(Struct):
    name: Name
    id: str = ""
    input: Raw = Raw(b"{}")


class ToolResultBlock(Struct):
    tool_use_id: str
    content: str | list[Raw] | None = None
    is_error: bool | None = None
    status: str | None = None


class ToolReferenceBlock(Struct):
    tool_name: str


# A request.


class Message(Struct):
    role: Literal["user", "assistant", "system"]
    content: str | list[Raw]


class Tool(Struct):
    type: str | None = None
    name: str = ""
    description: str | None = None
    input_schema: Raw = Raw()
    strict: bool | None = None
    defer_loading: bool | None = None


class ToolChoice(Struct):
    type: Literal["auto", "any", "tool", "none"]
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class Thinking(Struct):
    type: str
    budget_tokens: Count | None = None


class OutputFormat(Struct):
    type: Literal["json_schema"]
    schema: Raw


class OutputConfig(Struct):
    effort: str | None = None
    format: OutputFormat | None = None


class Parameters(Struct):
    """The top-level fields of a request that the core types can express."""

    model: str | None = None
    stream: bool | None = None
    max_tokens: Count | None = None
    temperature: Annotated[float, Meta(ge=0)] | None = None
    top_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    top_k: Count | None = None
    stop_sequences: list[str] | None = None
    tool_choice: ToolChoice | None = None
    thinking: Thinking | None = None
    output_config: OutputConfig | None = None
    output_format: OutputFormat | None = None  # the older place of `output_config.format`


# A reply.


class OutputDetails(Struct):
    thinking_tokens: int | None = None


class Usage(Struct):
    input_tokens: int | None = None  # without the cached ones
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens: int | None = None
    output_tokens_details: OutputDetails | None = None


class Reply(Struct):
    id: str | None = None
    type: str | None = None
    role: str | None = None
    model: str | None = None
    content: list[Raw] | None = None
    stop_reason: str | None = None
    stop_sequence: str | None = None
    usage: Json | None = None


class BlockStart(Struct):
    type: str
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: Any = None
    id: str | None = None
    name: str | None = None
    input: Raw = Raw(b"{}")


class Delta(Struct, gc=False):
    """Of a block, or of the message."""

    type: str = ""
    text: str = ""
    thinking: str = ""
    signature: str = ""
    partial_json: str = ""
    stop_reason: str | None = None
    stop_sequence: str | None = None


class StreamEvent(Struct, gc=False):
    type: str
    index: int = 0
    message: Reply | None = None
    content_block: Raw = Raw(b"{}")
    delta: Delta | None = None
    usage: Json | None = None


# Most events are deltas with nothing unknown. These types prove that while decoding.


class PlainDelta(Struct, gc=False, forbid_unknown_fields=True):
    type: Literal["text_delta", "thinking_delta", "signature_delta", "input_json_delta"]
    text: str = ""
    thinking: str = ""
    signature: str = ""
    partial_json: str = ""


class PlainDeltaEvent(Struct, gc=False, forbid_unknown_fields=True):
    type: Literal["content_block_delta"]
    index: int
    delta: PlainDelta


# What the core events cannot say travels to our own writer as one of three Passthrough payloads.

BlockKind = Literal["text", "thinking", "other"]


class MessageFields(Struct, frozen=True):
    """Fields of a `message_start`, `message_delta` or `message_stop` event, by where they stood."""

    event: str
    outer: Json = {}
    message: Json = {}
    usage: Json = {}


class BlockEvent(Struct, frozen=True):
    """A `content_block_*` event, less the text that a core event carries."""

    kind: BlockKind
    block: int
    event: Json


class UnknownEvent(Struct, frozen=True):
    event: Json
