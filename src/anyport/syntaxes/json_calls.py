"""Calls written as JSON, under any of the usual keys."""

from typing import Any

from anyport.syntaxes.cursor import Step, Unreadable
from anyport.syntaxes.reading import Reading, Syntax, Written
from anyport.syntaxes.values import read_object

_NAMES = {"name", "tool", "tool_name", "toolName", "function", "function_name", "tool_call"}
_NAMES |= {"recipient_name", "action"}
_ARGUMENTS = {"arguments", "args", "parameters", "params", "input", "tool_input", "tool_args"}
_ARGUMENTS |= {"tool_arguments", "action_input"}
_ENVELOPES = {"tool_calls", "tool_call", "function", "function_call", "function_calls", "calls"}
_ENVELOPES |= {"functionCall", "toolCall", "toolCalls", "tool", "tool_use", "tool_uses"}
_LABELS = {"id", "type", "index", "call_id", "tool_call_id", "role"}
_KEYS = _NAMES | _ARGUMENTS | _ENVELOPES | _LABELS | {"content"}


def read_json_call(reading: Reading, wrapper: Syntax | None) -> Step[None]:
    """Read one object. Outside a wrapper, its first foreign key shows that it is data."""
    wrapped = wrapper is not None

    def check(key: str) -> None:
        if not (wrapped or key in _KEYS or reading.tools.knows(key)):
            reading.in_call = False
            raise Unreadable
        reading.in_call |= wrapped or key in _ARGUMENTS

    value = yield from read_object(reading.cursor, closed_by=("", "<", "`", "]"), on_key=check)
    if _ARGUMENTS.isdisjoint(value) and not value.spelling.rstrip().endswith(("}", "]")):
        raise Unreadable  # it may have been cut before its arguments
    reading.in_call = wrapped
    for call in _calls_in(value, reading, wrapper is not None and wrapper.name_alone):
        reading.add(call)


def _calls_in(value: Any, reading: Reading, name_alone: bool) -> list[Written]:
    """`name_alone`: the wrapper vouches for an object that has no key for its arguments."""
    if isinstance(value, list) and value:
        return [call for member in value for call in _calls_in(member, reading, name_alone)]
    if not isinstance(value, dict):
        raise Unreadable
    fields = {k: v for k, v in value.items() if k not in _LABELS and (k != "content" or v)}
    names = [key for key in fields if key in _NAMES and isinstance(fields[key], str)]
    if names:
        key = names[-1] if len(names) > 1 and names[0] == "name" else names[0]
        name = fields.pop(key)
        if len(fields) == 1 and (only := next(iter(fields))) in _ARGUMENTS:
            declared = only in reading.tools.parameters(name)
            if declared and isinstance(fields[only], str) and "{" not in fields[only][:12]:
                return [Written(name, fields)]
            return [Written(name, fields[only])]
        # Arguments beside the name, or none at all, could be any data.
        parameters = reading.tools.parameters(name)
        if name_alone and all(field in parameters for field in fields):
            return [Written(name, {k: v for k, v in value.items() if k in parameters and k != key})]
    elif len(fields) == 1:
        [(key, inner)] = fields.items()
        if isinstance(inner, dict) and reading.tools.knows(key) and key not in _ENVELOPES:
            return [Written(key, inner)]
        if key in _ENVELOPES:
            return _calls_in(inner, reading, name_alone)
    raise Unreadable
