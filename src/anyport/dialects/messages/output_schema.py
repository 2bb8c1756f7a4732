"""An output schema within the subset that the Messages API can enforce."""

from typing import Any

from msgspec import structs

from anyport.core.json import ANY, Json, dumps, parse
from anyport.core.notes import Notes
from anyport.core.parts import Text
from anyport.core.request import OutputFormat, Request
from anyport.dialects.messages.wire import NAME

_KEPT = frozenset({"type", "title", "description", "enum", "const", "required", "default", "$ref"})
_MAPS = frozenset({"properties", "$defs", "definitions"})
_FORMATS = (
    *("date-time", "time", "date", "duration"),
    *("email", "hostname", "uri", "ipv4", "ipv6", "uuid"),
)


class _OpenObject(Exception):
    """It takes any keys. The API enforces only closed objects, and closed it would take none."""


def with_enforceable_output(request: Request, notes: Notes) -> Request:
    """Close the schema of another dialect's client. Failing that, ask for the JSON in words."""
    output = request.options.output
    if output is None or request.dialect == NAME:
        return request
    given = parse(output.schema, ANY) if output.schema else {"type": "object"}
    system, fitted = request.system, None
    try:
        closed = _closed(given)
    except _OpenObject:
        notes.add("format_by_instruction", "The backend cannot enforce an object with free keys.")
        shape = dumps(given).decode()
        system += (Text(f"Answer with JSON alone, without a code fence. Its schema: {shape}"),)
    else:
        if closed == given:
            return request
        notes.add("format_mapped", "The output schema was fitted to the backend's subset.")
        fitted = OutputFormat(dumps(closed))
    options = structs.replace(request.options, output=fitted)
    return structs.replace(request, system=system, options=options)


def _closed(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    closed: Json = {}
    described: Json = {}
    for key, value in schema.items():
        if key in _MAPS and isinstance(value, dict):
            closed[key] = {name: _closed(member) for name, member in value.items()}
        elif key in ("anyOf", "oneOf", "allOf") and isinstance(value, list):
            closed["anyOf" if key == "oneOf" else key] = [_closed(branch) for branch in value]
        elif key == "items":
            closed[key] = _closed(value)
        elif _is_enforced(key, value):
            closed[key] = value
        elif key not in ("$schema", "additionalProperties"):
            described[key] = value
    kind = schema.get("type")
    if "properties" in closed or "object" in (kind if isinstance(kind, list) else [kind]):
        others = schema.get("additionalProperties")
        if others or (others is not False and not closed.get("properties")):
            raise _OpenObject
        closed["additionalProperties"] = False
    if described:
        closed["description"] = (
            f"{closed.get('description', '')} {dumps(described).decode()}".strip()
        )
    return closed


def _is_enforced(key: str, value: Any) -> bool:
    if key == "format":
        return value in _FORMATS
    return key in _KEPT or (key == "minItems" and value in (0, 1))
