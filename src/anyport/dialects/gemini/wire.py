"""The JSON of the Gemini API, as far as we read it."""

from typing import Annotated, Any

from msgspec import Meta, Raw, Struct

from anyport.core.json import Json

NAME = "gemini"

# What Google tells clients to send with a call that Gemini did not make.
PLACEHOLDER_SIGNATURE = "skip_thought_signature_validator"


class Message(Struct, rename="camel"):
    """Any object of the API. Below, `inline_data` is `inlineData` on the wire."""


class Blob(Message):
    data: str
    mime_type: str
    display_name: str | None = None


class FileData(Message):
    file_uri: str
    mime_type: str | None = None
    display_name: str | None = None


class FunctionCall(Message):
    name: str
    args: Raw = Raw()
    id: str | None = None


class FunctionResponse(Message):
    name: str | None = None
    response: Raw = Raw()
    id: str | None = None
    parts: list[Raw] | None = None


class Part(Message):
    text: str | None = None
    thought: bool | None = None
    thought_signature: str | None = None
    inline_data: Blob | None = None
    file_data: FileData | None = None
    function_call: FunctionCall | None = None
    function_response: FunctionResponse | None = None


class Content(Message):
    role: str | None = None
    parts: Raw = Raw(b"[]")


class Declaration(Message):
    name: str
    description: str | None = None
    parameters: Raw = Raw()
    parameters_json_schema: Raw = Raw()


class FunctionCallingConfig(Message):
    mode: str | None = None
    allowed_function_names: list[str] | None = None


class ToolConfig(Message):
    function_calling_config: FunctionCallingConfig | None = None


class ThinkingConfig(Message):
    include_thoughts: bool | None = None
    thinking_budget: int | None = None
    thinking_level: str | None = None


class GenerationConfig(Message):
    """The settings that other dialects can say too."""

    max_output_tokens: Annotated[int, Meta(ge=0)] | None = None
    temperature: Annotated[float, Meta(ge=0)] | None = None
    top_p: float | None = None
    top_k: Annotated[float, Meta(ge=0, lt=2**31)] | None = None  # the Python SDK sends 40.0
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    stop_sequences: str | list[str] | None = None
    response_mime_type: str | None = None
    response_schema: Raw = Raw()
    response_json_schema: Raw = Raw()
    thinking_config: ThinkingConfig | None = None


class Parameters(Message):
    """The top-level fields that other dialects can say too, but history, system text and tools."""

    model: str | None = None
    generation_config: GenerationConfig | None = None
    tool_config: ToolConfig | None = None


class ReplyContent(Message, gc=False):
    role: str | None = None
    parts: list[Raw] | None = None


class Candidate(Message, gc=False):
    index: int = 0
    content: ReplyContent | None = None
    finish_reason: str | None = None


class Usage(Message):
    prompt_token_count: int | None = None
    cached_content_token_count: int | None = None
    candidates_token_count: int | None = None
    thoughts_token_count: int | None = None


class Response(Message, gc=False):
    """A whole reply, or one chunk."""

    candidates: list[Candidate] | None = None
    usage_metadata: Raw = Raw()  # on every chunk, but only the last one counts
    model_version: str | None = None
    response_id: str | None = None
    error: Any = None


# Most chunks and parts hold nothing unknown. These types prove that while decoding, at no cost.


class PlainText(Message, forbid_unknown_fields=True, gc=False):
    text: str
    thought: bool = False


class PlainContent(ReplyContent, forbid_unknown_fields=True):
    pass


class PlainCandidate(Candidate, forbid_unknown_fields=True):
    content: PlainContent | None = None


class PlainResponse(Response, forbid_unknown_fields=True):
    candidates: list[PlainCandidate] | None = None  # type: ignore[assignment]


class Extras(Struct):
    """The Passthrough payload: unknown fields, by the object that held them."""

    response: Json = {}
    candidate: Json = {}
    content: Json = {}
    part: Json = {}  # of the text that follows
    usage: Json = {}
