"""The JSON of Ollama's API, as far as we read it."""

from datetime import UTC, datetime
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct
from msgspec.json import Decoder

from anyport.core.errors import BadField
from anyport.core.json import ANY, NULL, Json, parse, present
from anyport.core.parts import Call
from anyport.core.request import Request
from anyport.core.source import Source, revise

NAME = "ollama"
GENERATE_FIELDS = ("suffix", "template", "context", "raw")  # /api/chat has nothing like them
UNSET = (b"null", b'""', b"false", b"[]")  # Go clients send every field


class Function(Struct):
    name: str
    arguments: Raw = NULL


class ToolCall(Struct):
    function: Function
    id: str | None = None


class Message(Struct):
    role: str
    content: str | None = None
    thinking: str | None = None
    images: list[str] | None = None
    tool_calls: list[Raw] | None = None
    tool_name: str | None = None
    tool_call_id: str | None = None
    name: str | None = None  # not Ollama's, but clients used to OpenAI send it for `tool_name`


class Definition(Struct):
    name: str
    description: str | None = None
    parameters: Raw = Raw()


class Tool(Struct):
    type: str | None = None
    function: Definition | None = None


class ModelOptions(Struct):
    """The members of `options` that other dialects can say too."""

    num_predict: int | None = None
    temperature: Annotated[float, Meta(ge=0)] | None = None
    top_p: float | None = None
    top_k: int | None = None
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    stop: str | list[str] | None = None


class Parameters(Struct):
    """The top-level fields that we read, but history and tools."""

    model: str | None = None
    stream: bool | None = None
    options: ModelOptions | None = None
    format: Raw = Raw()
    think: bool | str | None = None
    keep_alive: float | str | None = None


class Prompt(Struct):
    """What /api/generate has in place of messages."""

    prompt: str | None = None
    system: str | None = None
    images: list[str] | None = None


class Named(Struct):
    """A request about one model."""

    model: str | None = None
    name: str | None = None  # its older spelling
    stream: bool | None = None


class Embed(Struct):
    model: str | None = None
    input: str | list[str] | None = None
    prompt: str | None = None  # /api/embeddings
    dimensions: int | None = None


class Delta(Struct, gc=False):
    role: str | None = None
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[Raw] | None = None


class Chunk(Struct, gc=False):
    """A whole reply, or one line of a stream."""

    model: str | None = None
    created_at: str | None = None
    message: Delta | None = None
    response: str | None = None
    thinking: str | None = None
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: int | None = None
    eval_count: int | None = None
    error: Any = None


# Most lines hold nothing unknown. These types prove that while decoding, at no cost.


class PlainDelta(Delta, forbid_unknown_fields=True):
    pass


class PlainChunk(Chunk, forbid_unknown_fields=True):
    message: PlainDelta | None = None


class Extras(Struct):
    """The Passthrough payload: unknown fields, by the object that held them."""

    chunk: Json = {}
    message: Json = {}
    last: bool = False  # they came with `done`


_CALL = Decoder(ToolCall)
_CALL_FIELDS = frozenset(ToolCall.__struct_fields__)


def decode_call(raw: Raw) -> Call:
    given = parse(raw, _CALL)
    text = bytes(given.function.arguments).decode(errors="replace")
    is_object = text.startswith("{")
    if not is_object:  # JSON in a string is wrong here, but common
        text = parse(text, ANY, "function.arguments")
        if text is not None and not isinstance(text, str):
            raise BadField("function.arguments", "expected an object")
    source = Source(NAME, raw, _CALL_FIELDS)
    call = Call(given.id or "", given.function.name, text or "{}", source=source)
    return call if is_object else revise(call)


def encode_call(call: Call, index: int) -> Json:
    function = {"index": index, "name": call.name, "arguments": Raw(call.arguments or "{}")}
    encoded = present(id=call.id or None, function=function)
    return encoded | call.unknown_fields(NAME) if call.source else encoded


def is_generate(request: Request) -> bool:
    """Whether it came by /api/generate, whose decoder leaves an empty `prompt` as a mark."""
    return request.dialect == NAME and "prompt" in request.fields


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")
