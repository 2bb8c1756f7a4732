"""A backend's Chat Completions reply, as events."""

import msgspec
from msgspec import Raw, Struct
from msgspec.json import Decoder

from anyport.core.errors import BadField, ProxyError
from anyport.core.events import (
    Called,
    Event,
    Finish,
    FinishReason,
    Passthrough,
    ReasoningDelta,
    Start,
    TextDelta,
    Usage,
)
from anyport.core.json import ANY, Json, dumps, json_object, parse
from anyport.core.parts import Call
from anyport.core.source import Source
from anyport.dialects.base import ReplyReader
from anyport.dialects.chat import wire
from anyport.dialects.chat.wire import NAME
from anyport.dialects.refusals import read_refusal

_COMPLETION = Decoder(wire.Completion)
_PLAIN = Decoder(wire.PlainCompletion)
_REASONS: dict[str, FinishReason] = {
    "length": "length",
    "model_length": "length",
    "max_tokens": "length",
    "content_filter": "content_filter",
}
_FAILURES = frozenset({"error", "abort", "insufficient_system_resource"})


class _OpenCall(Struct):
    choice: int
    index: int | None
    id: str = ""
    name: str = ""
    arguments: list[str] = []
    is_custom: bool = False
    legacy: bool = False
    unknown: Json = {}

    def whole(self) -> Called:
        source = Source(NAME, Raw(dumps(self.unknown)), intact=False) if self.unknown else None
        text = "".join(self.arguments)
        call = Call(
            self.id, self.name, text, "custom" if self.is_custom else "function", source=source
        )
        return Called(call, self.choice, self.legacy)


class Reader(ReplyReader):
    def __init__(self) -> None:
        self._started = False
        self._calls: list[_OpenCall] = []
        self._finishes: dict[int, Finish | None] = {}

    def whole(self, body: bytes, events: list[Event]) -> None:
        self.frame(body, events)
        if not self._finishes:
            raise BadField("choices", "there are none")
        self._done(events)

    def frame(self, payload: bytes, events: list[Event]) -> None:
        if payload == b"[DONE]":
            self._done(events)
            return
        fields: Json | None = None
        completion: wire.Completion
        try:
            completion = _PLAIN.decode(payload)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            completion, fields = parse(payload, _COMPLETION), parse(payload, ANY)
        if completion.error or completion.object == "error":
            raise read_refusal(payload)
        if not self._started and (completion.choices or completion.id):
            self._started = True
            events.append(Start(completion.model or "", completion.id or "", NAME))
            if fields is None and getattr(completion, "system_fingerprint", None):
                fields = parse(payload, ANY)
        if completion.usage:
            fields = fields or parse(payload, ANY)
            events.append(_usage(completion.usage, fields))
        if fields and self._started:
            events.extend(_extras(completion, fields))
        for position, choice in enumerate(completion.choices or ()):
            if delta := choice.delta or choice.message:
                _content(delta, choice.index, events)
                if delta.tool_calls or delta.function_call:
                    self._add_calls(choice, delta, fields["choices"][position] if fields else {})
            if choice.finish_reason:
                self._finishes[choice.index] = _finish(choice, fields, position)
            elif choice.index not in self._finishes:
                self._finishes[choice.index] = None

    def close(self, events: list[Event]) -> None:
        if self._finishes and all(self._finishes.values()):
            self._done(events)

    def _done(self, events: list[Event]) -> None:
        # Calls wait until now because the fragments of parallel calls may interleave.
        events.extend([call.whole() for call in self._calls])
        events.extend([f or Finish("stop", i) for i, f in (self._finishes or {0: None}).items()])
        self._calls, self._finishes = [], {}

    def _add_calls(self, choice: wire.Choice, delta: wire.Delta, fields: Json) -> None:
        listed = (fields.get("delta") or fields.get("message") or {}).get("tool_calls")
        fragments = delta.tool_calls or [wire.ToolCall(function=delta.function_call)]
        for position, fragment in enumerate(fragments):
            if custom := fragment.custom:
                name, text = custom.name, custom.input or ""
            elif function := fragment.function:
                name, text = function.name, function.arguments_text()
            else:
                name, text = None, ""
            call = None if choice.message else self._continued(choice.index, fragment, name)
            if call is None:
                call = _OpenCall(choice.index, fragment.index, legacy=not delta.tool_calls)
                self._calls.append(call)
            if name and name != call.name:  # some servers repeat the name, and some split it
                call.name += name
            call.id = call.id or fragment.id or ""
            call.is_custom = call.is_custom or custom is not None
            call.arguments.append(text)
            if listed:
                call.unknown.update(_unknown(listed[position], wire.ToolCall))

    def _continued(self, choice: int, part: wire.ToolCall, name: str | None) -> _OpenCall | None:
        """The call that a fragment adds to. Some servers give all calls one index, or none."""
        candidates = [
            call
            for call in self._calls
            if call.choice == choice and part.index in (None, call.index)
        ]
        if not candidates:
            return None
        call = candidates[-1]
        if part.id and call.id:
            call = next((c for c in reversed(candidates) if c.id == part.id), call)
            if call.id != part.id and name:
                return None
        opens_again = name and part.function and part.function.arguments_text().strip()
        starts_another = opens_again or (name and name != call.name)
        if starts_another and json_object("".join(call.arguments)) is not None:
            return None
        return call


def _content(delta: wire.Delta, choice: int, events: list[Event]) -> None:
    if thought := delta.reasoning_content or delta.reasoning:
        events.append(ReasoningDelta(thought, choice))
    if content := delta.content or delta.refusal:
        if isinstance(content, str):
            events.append(TextDelta(content, choice))
            return
        for part in content:  # Mistral's reasoning models answer in typed parts
            if text := _part_text(part.get("thinking")):
                events.append(ReasoningDelta(text, choice))
            if text := _part_text(part.get("text")):
                events.append(TextDelta(text, choice))


def _part_text(value: object) -> str:
    if isinstance(value, list):
        return "".join([_part_text(part.get("text")) for part in value if isinstance(part, dict)])
    return value if isinstance(value, str) else ""


def _finish(choice: wire.Choice, fields: Json | None, position: int) -> Finish:
    label = choice.finish_reason or ""
    if label in _FAILURES:
        raise ProxyError(502, "backend_error", f"The backend gave up on its reply ({label}).")
    given = fields["choices"][position] if fields else {}
    matched = given.get("stop_reason") or given.get("matched_stop")  # vLLM, SGLang
    sequence = matched if isinstance(matched, str) else None
    return Finish(_REASONS.get(label, "stop"), choice.index, sequence)


def _usage(given: wire.Usage, fields: Json) -> Usage:
    prompt = given.prompt_tokens_details or wire.TokenDetails()
    cached = prompt.cached_tokens
    if cached is None:
        timings = fields.get("timings")  # llama.cpp, before it reported cached_tokens
        counted = timings.get("cache_n") if isinstance(timings, dict) else None
        cached = counted if type(counted) is int else given.prompt_cache_hit_tokens
    output = given.completion_tokens_details
    return Usage(
        fresh=max(0, (given.prompt_tokens or 0) - (cached or 0) - (prompt.cache_write_tokens or 0)),
        cache_read=cached,
        cache_write=prompt.cache_write_tokens,
        output=given.completion_tokens or 0,
        reasoning=output.reasoning_tokens if output else None,
    )


def _extras(completion: wire.Completion, fields: Json) -> list[Passthrough]:
    choices = completion.choices or []
    shared = wire.Extras(
        _unknown(fields, wire.Completion),
        usage=fields.get("usage") or {},
        last=all(choice.finish_reason for choice in choices),
    )
    found = [Passthrough(NAME, shared)] if shared.completion or shared.usage else []
    for choice, given in zip(choices, fields.get("choices") or (), strict=True):
        message = _unknown(given.get("delta") or given.get("message") or {}, wire.Delta)
        own = wire.Extras(choice=_unknown(given, wire.Choice), message=message)
        if own.choice or own.message:
            own.last = bool(choice.finish_reason) and not (message or "logprobs" in own.choice)
            found.append(Passthrough(NAME, own, choice.index))
    return found


def _unknown(fields: Json, known: type[Struct]) -> Json:
    names = known.__struct_fields__
    return {key: value for key, value in fields.items() if value is not None and key not in names}
